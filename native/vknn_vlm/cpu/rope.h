// Rotary position embedding.
#pragma once

#include "cpu/kv_cache.h"

namespace vknn::cpu {

// Applies RoPE, if there are angles, to the query and key heads of one row.
inline void apply_rope(const AttentionShape& shape, const AttentionArgs& args, size_t row) {
    const int pairs = args.rotary_width / 2;
    if (pairs == 0) return;
    const float* angles = args.angles + row * args.rotary_width;
    float* head = args.qkv + row * shape.qkv_width();
    for (int h = 0; h < shape.heads + shape.kv_heads; ++h, head += shape.head_size) {
        for (int i = 0; i < pairs; ++i) {
            const float x = head[i];
            const float y = head[pairs + i];
            head[i] = x * angles[i] - y * angles[pairs + i];
            head[pairs + i] = y * angles[i] + x * angles[pairs + i];
        }
    }
}

}  // namespace vknn::cpu
