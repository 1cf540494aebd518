// The division of attention into tasks for the thread pool.
#pragma once

#include <algorithm>

#include "cpu/kv_cache.h"

namespace vknn::cpu {

// Calls work(kv_head, row, block) for every head's queries, a task's worth at a time.
template <class Work>
void each_query_block(const AttentionShape& shape, const AttentionArgs& args, ThreadPool& pool,
                      const Work& work) {
    const size_t qkv_width = shape.qkv_width();
    const size_t out_width = shape.out_width();
    const int skipped = args.rows - args.out_rows;
    const int block_rows = shape.head_size > kNarrowHeadSize ? kTaskRows / 2 : kTaskRows;
    const int blocks = ceil_div(args.out_rows, block_rows);
    pool.run(shape.heads * blocks, [&](int task) {
        const int head = task / blocks;
        const int row = task % blocks * block_rows;
        const int column = head * shape.head_size;
        work(head / shape.group(), skipped + row,
             QueryBlock{args.qkv + (skipped + row) * qkv_width + column, qkv_width,
                        args.out + row * out_width + column, out_width,
                        std::min(block_rows, args.out_rows - row)});
    });
}

}  // namespace vknn::cpu
