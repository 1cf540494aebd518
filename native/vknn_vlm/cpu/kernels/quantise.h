// Rounds activations to 8 bits for the integer products.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/simd.h"

namespace vknn::cpu {

// The integer product's primitives. `Unsigned` activations are for where they cannot saturate.
template <class Isa, int Bits, bool Unsigned>
struct DotOf {
    using Type = typename Isa::template Dot<Bits>;
};
template <class Isa>
struct DotOf<Isa, 8, true> {
    using Type = typename Isa::UnsignedDot;
};

// The address of column `k` in rows of `size` quantised activations.
template <class Isa>
static inline int8_t* activation_at(int8_t* values, size_t size, size_t row, size_t k) {
    constexpr size_t kRows = Isa::kInterleave.rows;
    constexpr size_t kRun = Isa::kInterleave.columns;
    return values + row / kRows * kRows * size + (k / kRun * kRows + row % kRows) * kRun + k % kRun;
}

// Compared as integers, NaN is the largest magnitude, and so reaches the output.
template <class V>
static inline auto magnitudes(V values) {
    return bit_cast<IntsOf<V>>(values) & 0x7FFFFFFF;
}

// What takes a block's peak to 127. Blocks of zeros, and those that are not finite, become zeros.
template <class T>
static inline T level_factor(T peak) {
    return ((peak > 1e-30F) & (peak < 1e30F)) ? 127 / peak : T{};
}

// Quantises one row of `cols` activations to 8 bits, for IntProduct. Unsigned ones get 128 added.
template <class Isa, bool Unsigned = false>
static void quantise_row(const float* in, int cols, const Quantised& target, size_t row) {
    using Dot = typename DotOf<Isa, 8, Unsigned>::Type;
    using V = typename Isa::Floats;
    using Ints = typename Isa::Ints;
    const Quantised q = target;  // a copy, since int8 stores could alias the original
    for (int first = 0; first < q.depth; first += q.block, row += q.rows) {
        Ints peaks = {};
        for (int k = 0; k < q.block; k += Isa::kLanes) {
            peaks = larger(peaks, magnitudes(load_up_to<V>(in, first + k, cols)));
        }
        const auto peak = bit_cast<float>(max_of_lanes(peaks));
        const float factor = level_factor(peak);
        Ints sums = {};
        for (int k = 0; k < q.block; k += Isa::kLanes) {
            const Ints levels =
                nearest(factor > 0 ? load_up_to<V>(in, first + k, cols) * factor : V{});
            Dot::store(levels + (Unsigned ? 128 : 0),
                       activation_at<Isa>(q.values, q.block, row, k));
            sums += levels;
        }
        q.scales[row] = peak / 127;
        q.starts[row] = -Dot::kOffset * sum_of_lanes(sums);
    }
}

// The same in blocks of kMinGroup, for BlockProduct and weights of `Bits`. It takes as many blocks
// at a time as there are lanes, so that their peaks, scales and sums each fill a vector.
template <class Isa, int Bits>
static void quantise_blocks(const float* in, int cols, const Quantised& target, size_t row) {
    using Dot = typename Isa::template Dot<Bits>;
    using V = typename Isa::Floats;
    using Ints = typename Isa::Ints;
    constexpr int kLanes = Isa::kLanes;
    const Quantised q = target;
    for (int first = 0; first < q.depth; first += kLanes * kMinGroup) {
        const int blocks = smaller(kLanes, (q.depth - first) / kMinGroup);
        const auto values = [&](int block, int k) VKNN_INLINED {
            return load_up_to<V>(in, first + block * kMinGroup + k, cols);
        };
        Ints parts[kLanes];
        VKNN_UNROLL for (Ints& part : parts) part = Ints{};
        for (int block = 0; block < blocks; ++block) {
            Ints peaks = {};
            VKNN_UNROLL for (int k = 0; k < kMinGroup; k += kLanes) {
                peaks = larger(peaks, magnitudes(values(block, k)));
            }
            parts[block] = peaks;
        }
        const V peaks = bit_cast<V>(fold_each<kLanes>(parts, larger<Ints>));
        const V factors = level_factor(peaks);
        for (int block = 0; block < blocks; ++block) {
            const size_t at = row + static_cast<size_t>(block) * q.rows;
            const float factor = factors[block];
            Ints sums = {};
            VKNN_UNROLL for (int k = 0; k < kMinGroup; k += kLanes) {
                const Ints levels = nearest(factor > 0 ? values(block, k) * factor : V{});
                Dot::store(levels, activation_at<Isa>(q.values, kMinGroup, at, k));
                sums += levels;
            }
            parts[block] = sums;
        }
        const V scales = peaks / 127;
        const Ints starts =
            kRounderBits -
            Dot::kOffset * fold_each<kLanes>(parts, [](Ints a, Ints b) { return a + b; });
        for (int block = 0; block < blocks; ++block, row += q.rows) {
            q.scales[row] = scales[block];
            q.starts[row] = starts[block];
        }
    }
}

}  // namespace vknn::cpu
