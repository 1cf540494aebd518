// One layer's KV cache, and attention over it.
#pragma once

#include <memory>

#include "backend/backend.h"
#include "cpu/kernels.h"
#include "cpu/thread_pool.h"

namespace vknn::cpu {

// Backend::attention's operands, as pointers.
struct AttentionArgs {
    float* qkv;
    int rows;
    const float* angles;
    int rotary_width;
    int slot;
    float* out;
    int out_rows;
};

struct HostCache : KvCache {
    virtual void attend(const AttentionArgs& args, const Kernels& kernels, ThreadPool& pool) = 0;
};

std::unique_ptr<HostCache> make_cache(const AttentionShape& shape);

}  // namespace vknn::cpu
