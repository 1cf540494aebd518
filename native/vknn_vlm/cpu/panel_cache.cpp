#include "cpu/panel_cache.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/mapping.h"
#include "cpu/query_blocks.h"
#include "cpu/rope.h"

namespace vknn::cpu {
namespace {

// The Walsh-Hadamard transform, which multiplies dot products by the factor that it returns. A few
// channels of a key are much larger than the rest, and this spreads them over all before rounding.
float hadamard(float* values, size_t size) {
    float pairs[kMaxHeadSize];
    size_t factor = 1;
    for (; size % (2 * factor) == 0; factor *= 2) {
        std::copy_n(values, size, pairs);
        for (size_t i = 0; i < size / 2; ++i) {
            values[i] = pairs[2 * i] + pairs[2 * i + 1];
            values[size / 2 + i] = pairs[2 * i] - pairs[2 * i + 1];
        }
    }
    return static_cast<float>(factor);
}

// The KvPanels of all heads. Slots take up memory only once they are written.
template <class T>
class Panels {
public:
    Panels(const AttentionShape& shape, int slots)
        : heads_(shape.kv_heads),
          size_(shape.head_size),
          capacity_(round_up(slots, kPanel)),
          head_values_(capacity_ * round_up(shape.head_size, kPanel)),
          scale_count_(sizeof(T) == 1 ? capacity_ * 2 * heads_ : 0),
          memory_(Mapping::zeroed(sizeof(T) * head_values_ * 2 * heads_ +
                                  sizeof(float) * scale_count_)) {}

    int capacity() const { return static_cast<int>(capacity_); }

    KvPanels of(size_t head) const {
        if (scale_count_ == 0) return {capacity_, keys(head), values(head), nullptr, nullptr};
        float* own = scales() + 2 * head * capacity_;
        return {capacity_, keys(head), values(head), own, own + capacity_};
    }

    // Those of the slots that lie here. Keys go by whole panels, which is safe because the slots
    // before `begin` are the same in both.
    void copy_from(const Panels& other, int begin, int end) {
        begin = std::max(begin, 0);
        end = std::min(end, capacity());
        if (begin >= end) return;
        const size_t first_key = begin / kPanel * size_ * kPanel;
        const size_t last_key = round_up(end, kPanel) * size_;
        for (size_t head = 0; head < heads_; ++head) {
            std::copy(other.keys(head) + first_key, other.keys(head) + last_key,
                      keys(head) + first_key);
            for (size_t column = 0; column < size_; column += kPanel) {
                const size_t first = column * capacity_ + static_cast<size_t>(begin) * kPanel;
                std::copy_n(other.values(head) + first, (end - begin) * kPanel,
                            values(head) + first);
            }
        }
        for (size_t first = begin; first < scale_count_; first += capacity_)
            std::copy_n(other.scales() + first, end - begin, scales() + first);
    }

private:
    T* keys(size_t head) const { return static_cast<T*>(memory_.data()) + head * head_values_; }
    T* values(size_t head) const { return keys(heads_ + head); }
    float* scales() const { return bit_cast<float*>(values(heads_)); }

    size_t heads_;
    size_t size_;
    size_t capacity_;
    size_t head_values_;
    size_t scale_count_;
    Mapping memory_;  // all keys, then all values, then any scales
};

// Its first `float_slots` are of type T, and any others in 8 bits.
template <class T>
class PanelCache : public HostCache {
public:
    PanelCache(const AttentionShape& shape, int float_slots)
        : shape_(shape), floats_(shape, std::min(float_slots, shape.capacity)) {
        if (shape.capacity > float_slots) bytes_.emplace(shape, shape.capacity - float_slots);
    }

    void attend(const AttentionArgs& args, const Kernels& kernels, ThreadPool& pool) override {
        // A panel's worth of rows a task, so that two threads rarely write to one panel of keys.
        pool.run_in_batches(args.rows, kPanel, [&](int row) { store(args, row, kernels); });
        if (args.out_rows == 1 && shape_.group() <= kTaskRows) {
            attend_split_kv(args, kernels, pool);
            return;
        }
        each_query_block(shape_, args, pool, [&](int kv_head, int row, QueryBlock block) {
            const int end = args.slot + (shape_.causal ? row + 1 : args.rows);
            const int begin = end - (shape_.window > 0 ? shape_.window : shape_.capacity);
            const std::vector<float> rotated = rotated_queries(block, args);
            block.rotated = rotated.data();
            kernels.attention(job(kv_head, begin, end, shape_.causal ? 1 : 0), block);
        });
    }

    bool copy_from(const KvCache& cache, int begin, int end) override {
        const auto& other = static_cast<const PanelCache&>(cache);
        floats_.copy_from(other.floats_, begin, end);
        if (bytes_ && other.bytes_)
            bytes_->copy_from(*other.bytes_, begin - floats_.capacity(), end - floats_.capacity());
        return true;
    }

private:
    static constexpr int kMaxParts = 16;

    AttentionJob job(int kv_head, int begin, int end, int step) const {
        const KvPanels bytes = bytes_ ? bytes_->of(kv_head) : KvPanels{};
        return {shape_.head_size, sizeof(T) == 2, floats_.of(kv_head), bytes, begin, end, step};
    }

    // Empty unless this call reaches the slots in 8 bits.
    std::vector<float> rotated_queries(const QueryBlock& block, const AttentionArgs& args) const {
        if (args.slot + args.rows <= floats_.capacity()) return {};
        const size_t size = shape_.head_size;
        std::vector<float> rotated(block.rows * size);
        for (size_t row = 0; row < static_cast<size_t>(block.rows); ++row) {
            float* query = &rotated[row * size];
            std::copy_n(block.queries + row * block.query_stride, size, query);
            const float inverse = 1 / hadamard(query, size);
            for (size_t i = 0; i < size; ++i) query[i] *= inverse;
        }
        return rotated;
    }

    void store(const AttentionArgs& args, size_t row, const Kernels& kernels) {
        const size_t size = shape_.head_size;
        const size_t slot = args.slot + row;
        float* qkv = args.qkv + row * shape_.qkv_width();
        apply_rope(shape_, args, row);
        for (int head = 0; head < shape_.kv_heads; ++head) {
            float* key = qkv + (shape_.heads + head) * size;
            if (slot >= static_cast<size_t>(floats_.capacity())) hadamard(key, size);
            kernels.cache_write(job(head, 0, 0, 0), slot, key, key + shape_.kv_heads * size);
        }
    }

    // One query row, as in decoding. The query heads of a group go together, so that their keys are
    // read once. To make enough tasks the tiles of keys are shared out, and their results are then
    // merged (flash decoding).
    void attend_split_kv(const AttentionArgs& args, const Kernels& kernels, ThreadPool& pool) {
        const int size = shape_.head_size;
        const size_t group = shape_.group();
        const int end = args.slot + args.rows;
        const int begin = shape_.window > 0 ? std::max(end - shape_.window, 0) : 0;
        const int first = begin / kKeyTile;
        const int tiles = ceil_div(end, kKeyTile) - first;
        const int tiles_per_part = ceil_div(tiles, kMaxParts);
        const size_t head_stride = round_up(size, kPanel) + kPanel;
        const size_t tile_stride = head_stride * shape_.heads;
        std::vector<float> partials(tiles * tile_stride);
        const float* queries = args.qkv + static_cast<size_t>(args.rows - 1) * shape_.qkv_width();
        const std::vector<float> rotated =
            rotated_queries({queries, static_cast<size_t>(size), nullptr, 0, shape_.heads}, args);

        const int parts = ceil_div(tiles, tiles_per_part);
        pool.run(shape_.kv_heads * parts, [&](int task) {
            const int kv_head = task / parts;
            const int from = task % parts * tiles_per_part;
            const size_t head = kv_head * group;
            QueryBlock block = {queries + head * size, static_cast<size_t>(size), nullptr, 0,
                                shape_.group()};
            if (!rotated.empty()) block.rotated = &rotated[head * size];
            for (int tile = from; tile < std::min(from + tiles_per_part, tiles); ++tile) {
                kernels.attention_tile(job(kv_head, begin, end, 0), block,
                                       (first + tile) * kKeyTile,
                                       &partials[tile * tile_stride + head * head_stride]);
            }
        });
        for (size_t head = 0; head < static_cast<size_t>(shape_.heads); ++head) {
            kernels.attention_merge(&partials[head * head_stride], tile_stride, tiles, size,
                                    args.out + head * size);
        }
    }

    AttentionShape shape_;
    Panels<T> floats_;
    std::optional<Panels<int8_t>> bytes_;
};

}  // namespace

std::unique_ptr<HostCache> make_panel_cache(const AttentionShape& shape) {
    if (shape.type == CacheType::f32)
        return std::make_unique<PanelCache<float>>(shape, shape.capacity);
    static_assert(kFirstInt8Slot % kKeyTile == 0);
    const bool ends_in_int8 = shape.type == CacheType::q8 && shape.causal;
    return std::make_unique<PanelCache<Half>>(shape,
                                              ends_in_int8 ? kFirstInt8Slot : shape.capacity);
}

}  // namespace vknn::cpu
