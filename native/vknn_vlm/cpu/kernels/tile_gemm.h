// The BlockGemm for Arm, whose 32 registers hold a tile's totals beside a block of its weights, and
// whose stores would take turns in the vector pipelines.
//
// A tile is 4 outputs wide, and takes rows in pairs. The instruction set supplies:
//   load_block<Bits>(from, weights)  32 columns of those outputs; nibbles come times 16
//   dot_pair(sums, weights, left)    adds their products with a pair of rows to its two vectors
//   by_output<I>(four), by_row<I>(two)  what scales each lane of the pair's vector I
//   as_rows(pair)                    turns its two vectors into one for each row, and back
#pragma once

#include "cpu/kernels/block_gemm.h"

namespace vknn::cpu {

template <class Isa, int Bits, int Rows>
struct TileGemm {
    using V = typename Isa::Floats;
    using Ints = typename Isa::Ints;
    using Product = BlockProduct<Isa, Bits>;
    // A panel is read once for each of its vectors, so it goes in slices that the L1 cache holds.
    static constexpr int kSlice = 1024;

    const Product& product;
    size_t panel;
    int begin;
    int end;

    static void run(const Product& product) {
        const int depth = product.a.depth;
        for (size_t panel = 0; panel < product.task.panels + size_t{0}; ++panel) {
            for (int k = 0; k < depth; k += kSlice) {
                TileGemm{product, panel, k, smaller(k + kSlice, depth)}.cover<Rows>(0);
            }
        }
    }

    template <int R>
    void cover(int row) const {
        for (; row + R <= round_up(product.task.rows, 2); row += R) {
            for (size_t v = 0; v < Product::kPanelVectors; ++v) tile<R>(row, v);
        }
        if constexpr (R > 2) cover<smaller(R - 2, 8)>(row);
    }

    template <size_t R>
    VKNN_APART void tile(size_t row, size_t v) const {
        float* out = product.c + row * kTaskCols + panel * kPanel + v * Isa::kLanes;
        V totals[R / 2][2] = {};
        if (begin > 0) {
            VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
                totals[r / 2][r % 2] = load<V>(out + r * kTaskCols);
            }
            VKNN_UNROLL for (auto& pair : totals) Isa::as_rows(pair);
        }
        // Instructions overwrite what they add to. A copy from a register would take a turn in the
        // vector pipelines, so such values are volatile, and loaded anew.
        const volatile Ints start = Ints{} + kRounderBits;
        const size_t slice_bytes = (end - begin) / kMinGroup * Product::kBlockBytes;
        product.each_block(panel, begin, end, [&](const Block& block) VKNN_INLINED {
            // Each vector asks for its share of the slice that follows in memory.
            constexpr size_t kShare = Product::kBlockBytes / Product::kPanelVectors;
            VKNN_UNROLL for (size_t line = 0; line < kShare; line += 64) {
                prefetch_far(block.right + v * kShare + line, slice_bytes);
            }
            prefetch_far(block.scales, slice_bytes / (Product::kBlockBytes / kMinGroup));
            add_block(totals, start, block, row, v);
        });
        VKNN_UNROLL for (auto& pair : totals) Isa::as_rows(pair);
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) store(totals[r / 2][r % 2], out + r * kTaskCols);
    }

    template <size_t Pairs>
    VKNN_INLINED static void add_block(V (&totals)[Pairs][2], const volatile Ints& start,
                                       const Block& block, size_t row, size_t v) {
        typename Isa::BlockWeights weights;
        Isa::template load_block<Bits>(block.right + v * Isa::kLanes * 4, weights);
        const V four = Isa::load(block.scales + v * Isa::kLanes) * (Bits == 4 ? 0.0625F : 1);
        const V scales[] = {Isa::template by_output<0>(four), Isa::template by_output<1>(four)};
        // -kRounder * scale is exact, since a scale has 11 bits.
        const volatile V first_shift = scales[0] * -kRounder;
        const volatile V second_shift = kPairsRows<Isa> ? scales[1] * -kRounder : V{};
        const int8_t* left = block.left + row * kMinGroup;
        const float* two = block.left_scales + row;
        asm("" : "+r"(left), "+r"(two));  // or each pair would get an offset in a register
        VKNN_UNROLL for (size_t p = 0; p < Pairs; ++p, left += size_t{2} * kMinGroup, two += 2) {
            Ints sums[] = {start, start};
            Isa::dot_pair(sums, weights, left);
            const V first = Isa::multiply_add(bit_cast<V>(sums[0]), scales[0], first_shift);
            const V second = Isa::multiply_add(bit_cast<V>(sums[1]), scales[1],
                                               kPairsRows<Isa> ? second_shift : first_shift);
            totals[p][0] = Isa::multiply_add(first, Isa::template by_row<0>(two), totals[p][0]);
            totals[p][1] = Isa::multiply_add(second, Isa::template by_row<1>(two), totals[p][1]);
            // Stops the compiler from starting all pairs at once, for which there are no registers.
            asm volatile("" : "+w"(totals[p][0]), "+w"(totals[p][1]) : : "memory");
        }
    }
};

}  // namespace vknn::cpu
