// A KV cache that grows by appending, in the panels that the attention kernels read.
#pragma once

#include <memory>

#include "cpu/kv_cache.h"

namespace vknn::cpu {

std::unique_ptr<HostCache> make_panel_cache(const AttentionShape& shape);

}  // namespace vknn::cpu
