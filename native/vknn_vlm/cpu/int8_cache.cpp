#include "cpu/int8_cache.h"

#include <vector>

#include "base/mapping.h"
#include "cpu/query_blocks.h"
#include "cpu/rope.h"

namespace vknn::cpu {
namespace {

// Each call brings the whole sequence, and replaces the last.
class Int8Cache : public HostCache {
public:
    explicit Int8Cache(const AttentionShape& shape)
        : shape_(shape),
          width_(round_up(shape.head_size, kPanel)),
          capacity_(round_up(shape.capacity, kKeyTile)),
          bytes_(Mapping::zeroed(2 * width_ * capacity_ * shape.kv_heads)),
          scales_(2 * capacity_ * shape.kv_heads),
          starts_(capacity_ * shape.kv_heads),
          means_(width_ * shape.kv_heads) {}

    void attend(const AttentionArgs& args, const Kernels& kernels, ThreadPool& pool) override {
        const size_t size = shape_.head_size;
        if (args.rotary_width > 0) {
            pool.run_in_batches(args.rows, kPanel, [&](int row) { apply_rope(shape_, args, row); });
        }
        pool.run(shape_.kv_heads, [&](int index) {
            const float* keys = args.qkv + (shape_.heads + index) * size;
            kernels.quantise_head(keys, keys + shape_.kv_heads * size, shape_.qkv_width(),
                                  head(index, args.rows));
        });
        each_query_block(shape_, args, pool, [&](int index, int /*row*/, const QueryBlock& block) {
            kernels.attention_int8(head(index, args.rows), block);
        });
    }

private:
    Int8Head head(size_t index, int count) {
        int8_t* keys = static_cast<int8_t*>(bytes_.data()) + 2 * index * width_ * capacity_;
        float* scales = &scales_[2 * index * capacity_];
        return {count,
                shape_.head_size,
                keys,
                scales,
                &starts_[index * capacity_],
                keys + width_ * capacity_,
                scales + capacity_,
                &means_[index * width_]};
    }

    AttentionShape shape_;
    size_t width_;
    size_t capacity_;
    Mapping bytes_;
    std::vector<float> scales_;
    std::vector<int32_t> starts_;
    std::vector<float> means_;
};

}  // namespace

std::unique_ptr<HostCache> make_int8_cache(const AttentionShape& shape) {
    return std::make_unique<Int8Cache>(shape);
}

}  // namespace vknn::cpu
