// Vector helpers for any width, on the vector extensions of gcc and clang.
//
// An instruction set `Isa` is a struct with:
//   Floats, Ints         vectors of kLanes float and int32 values; kLanes divides a panel
//   kFloatTile, kIntTile register tiles for GEMM; kRowPanels, the panels that GEMV takes at once
//   kAttentionTile       kIntTile for attention in 8 bits; its rows divide 8
//   load(const Half*)    converts kLanes f16 values
//   store(Floats, Half*) the reverse, as to_half rounds
//   load(const int8_t*)  converts kLanes signed bytes
//   multiply_add(a, b, c)  a * b + c, rounded in the same way in every tile. Left to itself, a
//                        compiler fuses some and not others, and GEMV then differs from GEMM
//   Dot<Bits>            the integer product with weights of 8 or 4 bits:
//     store(Ints, int8_t*) narrows quantised activations
//     Quads, load<Q>(octet)  columns 4Q to 4Q + 3 of 8, for each lane; Q is 0 or 1
//     kOffset              what `load` leaves added to each weight
//     start(first)         an accumulator for sums that start from `first`
//     dot<Q>(acc, quads, a)  adds each lane's 4 weights times a[4Q] to a[4Q + 3]
//     finish(acc, first)   the block's sums
//   BlockGemm<Bits>      the GEMM for short blocks, as block_gemm.h describes it
//   LevelDot             a Dot<8> without an offset, for weights from 0 to 127
//   kFusesMultiplyAdd    whether multiply_add rounds only once
//   kWidensHalvesOnce    whether converting f16 costs so much that many rows should share it
//   kMultipliesByLane    whether multiply_add takes one lane of a vector at no cost
//   kHasUnsignedDot      whether it has UnsignedDot, a quicker Dot<8> for unsigned activations
//   kPrefetch            for prefetch_stream
//   kInterleave          of quantised activations; pairs go to `dot_pairs` and `multiply_zipped`
//   densest(Ints)        its instruction with the most integer products: kDensestProducts
#pragma once

#include <cstring>

#include "backend/matrix.h"

// A tile stays in registers only if all that touches it is unrolled and inlined, and nothing else
// is.
#ifndef VKNN_UNROLL  // instrumented builds do without, which saves them minutes of compiling
#define VKNN_UNROLL _Pragma("GCC unroll 16")
#endif
#define VKNN_INLINED __attribute__((always_inline))
#define VKNN_APART __attribute__((noinline))

namespace vknn::cpu {

constexpr size_t kQuadBytes = size_t{4} * kPanel;  // 4 columns of a q8 panel

struct TileShape {
    int rows;
    int panels;
};

// So many rows take turns in memory, with so many columns each.
struct Interleave {
    int rows;
    int columns;
};

// How many bytes ahead a stream is asked for by each cache. 0 leaves the L2 out.
struct PrefetchDistances {
    size_t l1;
    size_t l2;
};

template <class Isa>
constexpr bool kPairsRows = Isa::kInterleave.rows == 2;

template <class V>
constexpr int kLanesOf = sizeof(V) / 4;

template <class T>
static constexpr T smaller(T a, T b) {
    return b < a ? b : a;
}

// Lane by lane, for vectors.
template <class T>
static inline T larger(T a, T b) {
    return a > b ? a : b;
}

template <class V>
static inline V broadcast(float value) {
    return value - V{};  // unlike a sum with zero, this is exact and compiles to no arithmetic
}

template <class V>
static inline V load(const void* from) {
    V vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
}

template <class V>
static inline void store(V vector, void* to) {
    std::memcpy(to, &vector, sizeof vector);
}

// Zig's memset takes a byte at a time, and a compiler would call it if it saw the zero.
template <class V>
static inline void clear(float* to, size_t count) {
    const volatile float hidden = 0;
    const V zero = broadcast<V>(hidden);
    for (size_t i = 0; i < count; i += kLanesOf<V>) store(zero, to + i);
}

// The vector at index `at` of an array of `count` floats. Lanes past the end are zero.
template <class V>
static inline V load_up_to(const float* from, int at, int count) {
    if (count - at >= kLanesOf<V>) return load<V>(from + at);
    V vector = {};
    if (at < count) std::memcpy(&vector, from + at, (count - at) * sizeof(float));
    return vector;
}

template <class V>
static inline void store_up_to(V vector, float* to, int at, int count) {
    if (count - at >= kLanesOf<V>) {
        store(vector, to + at);
    } else {
        std::memcpy(to + at, &vector, (count - at) * sizeof(float));
    }
}

template <class T, int Lanes>
struct VectorOf {
    typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT: gcc needs a typedef
};

// Not the type of a comparison, whose lanes are `long` on Windows.
template <class V>
using IntsOf = typename VectorOf<int32_t, kLanesOf<V>>::Type;

// Combines the vector's two halves, and so on down to one lane.
template <class V, class Combine>
static inline auto fold(V vector, const Combine& combine) {
    if constexpr (kLanesOf<V> == 2) {
        return combine(vector[0], vector[1]);
    } else {
        typename VectorOf<decltype(+vector[0]), kLanesOf<V> / 2>::Type halves[2];
        store(vector, halves);
        return fold(combine(halves[0], halves[1]), combine);
    }
}

template <class V>
static inline auto sum_of_lanes(V vector) {
    return fold(vector, [](auto a, auto b) { return a + b; });
}

template <class V>
static inline auto max_of_lanes(V vector) {
    return fold(vector, [](auto a, auto b) { return larger(a, b); });
}

// Lanes First, First + 2 and so on, of `low` and then of `high`.
template <int First, class V>
VKNN_INLINED static inline V every_other(V low, V high) {
#ifdef __clang__
    V result;
    VKNN_UNROLL for (int lane = 0; lane < kLanesOf<V> / 2; ++lane) {
        result[lane] = low[2 * lane + First];
        result[kLanesOf<V> / 2 + lane] = high[2 * lane + First];
    }
    return result;
#else  // gcc does not see the shuffle in that
    IntsOf<V> lanes = {};
    VKNN_UNROLL for (int lane = 0; lane < kLanesOf<V>; ++lane) lanes[lane] = 2 * lane + First;
    return __builtin_shuffle(low, high, lanes);
#endif
}

// Lane i of the result combines all the lanes of vectors[i], of which there are as many as lanes.
template <int Count, class V, class Combine>
VKNN_INLINED static inline V fold_each(const V* vectors, const Combine& combine) {
    if constexpr (Count == 1) {
        return *vectors;
    } else {
        const V low = fold_each<Count / 2>(vectors, combine);
        const V high = fold_each<Count / 2>(vectors + Count / 2, combine);
        return combine(every_other<0>(low, high), every_other<1>(low, high));
    }
}

template <class Ints>
static inline void store_bytes(Ints values, int8_t* to) {
    using Bytes = typename VectorOf<int8_t, kLanesOf<Ints>>::Type;
    store(__builtin_convertvector(values, Bytes), to);
}

// Byte `index` of each lane, with its sign.
template <class Ints>
static inline Ints signed_byte(Ints quads, int index) {
    return (((quads >> (8 * index)) & 0xFF) ^ 0x80) - 0x80;
}

// The low (0) or high (1) nibble of each byte.
template <int High, class Ints>
static inline Ints nibbles(Ints quads) {
    return (quads >> (4 * High)) & 0x0F0F0F0F;
}

// The address may be past the end of the array, so it is computed as an integer.
VKNN_INLINED static inline void prefetch(const void* from, size_t bytes_ahead) {
    __builtin_prefetch(bit_cast<const void*>(bit_cast<uintptr_t>(from) + bytes_ahead));
}

// The same, but only as far as the L2 cache.
VKNN_INLINED static inline void prefetch_far(const void* from, size_t bytes_ahead = 0) {
    __builtin_prefetch(bit_cast<const void*>(bit_cast<uintptr_t>(from) + bytes_ahead), 0, 2);
}

// For weights that are read once, straight from memory, where hardware prefetchers stop at every
// page. `thinner` is for a stream that advances so many times as slowly.
//
// The L2 cache can wait for many more lines than the L1, so it is asked far ahead, and the L1 only
// just before. A Zen 4 decodes 15% faster for that, but a Zen 3 as much slower.
template <class Isa>
VKNN_INLINED static inline void prefetch_stream(const void* from, size_t thinner = 1) {
    prefetch(from, Isa::kPrefetch.l1 / thinner);
    if constexpr (Isa::kPrefetch.l2 > 0) prefetch_far(from, Isa::kPrefetch.l2 / thinner);
}

// Adding this rounds a float to an integer, which is then in the sum's low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr int32_t kRounderBits = 0x4B400000;

template <class V>
static inline auto nearest(V values) {
    return bit_cast<IntsOf<V>>(values + kRounder) - kRounderBits;
}

// e^x for x <= 0, to about 2 ulp. It is zero below -80, which keeps subnormals out of what
// follows, and NaN stays NaN.
template <class V>
static inline V exp_of_negative(V x) {
    using Ints = IntsOf<V>;
    constexpr float kBiased = kRounder + 127;  // leaves the exponent field of 2^n in the low bits
    const V shifted = x * 1.44269504F + kBiased;
    const V n = shifted - kBiased;
    const V r = x - n * 0.693359375F + n * 2.12194440e-4F;  // ln 2 in two parts, the first exact
    V series = r * (1.0F / 720) + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    series = series * r + 1.0F;
    series = series * r + 1.0F;
    const V power = bit_cast<V>((bit_cast<Ints>(shifted) & 0xFF) << 23);
    return x < -80.0F ? V{} : series * power;
}

// value * sigmoid(x), to about 3e-7 of the value. It is zero where e^-x overflows, and NaN stays
// NaN.
template <class V>
static inline V gated(V value, V x) {
    using Words = typename VectorOf<uint32_t, kLanesOf<V>>::Type;
    constexpr float kBiased = kRounder + 127;
    const V power = smaller(larger(broadcast<V>(-100), x * -1.44269504F), broadcast<V>(128));
    const V shifted = power + kBiased;
    const V f = power - (shifted - kBiased);
    V series = f * 0.00132647423F + 0.00967151798F;  // 2^f
    series = series * f + 0.0555073376F;
    series = series * f + 0.24022242F;
    series = series * f + 0.693146978F;
    series = series * f + 1.0F;
    return value / (series * bit_cast<V>(bit_cast<Words>(shifted) << 23) + 1.0F);
}

template <class V>
static inline V sigmoid(V x) {
    return gated(broadcast<V>(1), x);
}

}  // namespace vknn::cpu
