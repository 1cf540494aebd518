// A BlockGemm that keeps a strip of weights in registers, and takes all rows past it while their
// totals stay in the L1 cache. Each weight is loaded and unpacked once, in the order of the file.
#pragma once

#include "cpu/kernels/block_gemm.h"

namespace vknn::cpu {

// One block of `Vectors` of outputs, which multiplies `Rows` rows side by side.
template <class Isa, int Bits, size_t Vectors, size_t Rows>
struct Strip {
    using V = typename Isa::Floats;
    using Ints = typename Isa::Ints;
    using Dot = typename Isa::template Dot<Bits>;
    static constexpr size_t kOctets = kMinGroup / 8;

    typename Dot::Quads quads[kOctets][2][Vectors];
    V scales[Vectors];
    V shifts[Vectors];  // -kRounder * scale, which is exact since a scale has 11 bits

    VKNN_INLINED static void add(const Block& block) {
        Strip strip;
        VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
            VKNN_UNROLL for (size_t i = 0; i < kOctets; ++i) {
                const int8_t* octet =
                    block.right + lane_offset<Isa>(v, block.panel_stride, 4) + i * kPanel * Bits;
                strip.quads[i][0][v] = Dot::template load<0>(octet);
                strip.quads[i][1][v] = Dot::template load<1>(octet);
            }
            strip.scales[v] = Isa::load(block.scales + lane_offset<Isa>(v, block.scale_stride, 1));
            strip.shifts[v] = strip.scales[v] * -kRounder;
        }
        strip.add_rows<Rows>(block, 0);
    }

    template <size_t R>
    VKNN_INLINED void add_rows(const Block& block, size_t row) const {
        const size_t rows = block.rows;
        if constexpr (R == Rows) {
            for (; row + R <= rows; row += R) add_tile<R>(block, row);
        } else if (row + R <= rows) {
            add_tile<R>(block, row);
            row += R;
        }
        if constexpr (R > 1) add_rows<(R + 1) / 2>(block, row);
    }

    template <size_t R>
    VKNN_INLINED void add_tile(const Block& block, size_t row) const {
        Ints sums[R][Vectors];
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
            VKNN_UNROLL for (Ints& sum : sums[r]) {
                sum = Dot::start(Dot::kOffset == 0 ? kRounderBits : block.starts[row + r]);
            }
        }
        VKNN_UNROLL for (size_t i = 0; i < kOctets; ++i) {
            add_quad<0>(sums, i, block.left + row * kMinGroup);
            add_quad<1>(sums, i, block.left + row * kMinGroup);
        }
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
            const V left_scale = broadcast<V>(block.left_scales[row + r]);
            VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
                const V biased = bit_cast<V>(Dot::finish(sums[r][v], block.starts[row + r]));
                const V scaled = Isa::kFusesMultiplyAdd
                                     ? Isa::multiply_add(biased, scales[v], shifts[v])
                                     : (biased - kRounder) * scales[v];
                float* total = block.totals + (row + r) * kTaskCols + v * Isa::kLanes;
                store(Isa::multiply_add(scaled, left_scale, load<V>(total)), total);
            }
        }
    }

    template <int Quad, size_t R>
    VKNN_INLINED void add_quad(Ints (&sums)[R][Vectors], size_t octet, const int8_t* left) const {
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
            VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
                sums[r][v] = Dot::template dot<Quad>(sums[r][v], quads[octet][Quad][v],
                                                     left + r * kMinGroup + octet * 8);
            }
        }
    }
};

template <class Isa, int Bits, size_t Vectors, size_t Rows>
struct StripGemm {
    using Product = BlockProduct<Isa, Bits>;

    VKNN_APART static void run(const Product& product) {
        clear<typename Isa::Floats>(product.c, product.task.rows * kTaskCols);
        const size_t vectors = product.task.panels * Product::kPanelVectors;
        product.each_block(0, 0, product.a.depth, [&](const Block& block) VKNN_INLINED {
            Product::prefetch_scales(block, product.task.panels);
            size_t v = 0;
            for (; v + Vectors <= vectors; v += Vectors) add_strip<Vectors>(product, block, v);
            if constexpr (Vectors > Product::kPanelVectors) {
                for (; v < vectors; ++v) add_strip<1>(product, block, v);
            }
        });
    }

    template <size_t Width>
    VKNN_INLINED static void add_strip(const Product& product, Block block, size_t v) {
        VKNN_UNROLL for (size_t i = 0; i < Width; ++i) product.prefetch_after(block, v + i);
        block.right += lane_offset<Isa>(v, block.panel_stride, 4);
        block.scales += lane_offset<Isa>(v, block.scale_stride, 1);
        block.totals += v * Isa::kLanes;
        Strip<Isa, Bits, Width, Rows>::add(block);
    }
};

}  // namespace vknn::cpu
