// A vision tower's keys and values in 8 bits, for attention that is not causal.
#pragma once

#include <memory>

#include "cpu/kv_cache.h"

namespace vknn::cpu {

std::unique_ptr<HostCache> make_int8_cache(const AttentionShape& shape);

}  // namespace vknn::cpu
