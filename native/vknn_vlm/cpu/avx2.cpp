// x86-64 with AVX2, FMA and F16C.
#include <immintrin.h>

#include <type_traits>

#include "cpu/kernels/all.h"
#include "cpu/kernels/strip_gemm.h"

namespace vknn::cpu {
namespace {

struct WordGemm;

struct Avx2 {
    using Floats = float __attribute__((vector_size(32)));
    using Ints = int32_t __attribute__((vector_size(32)));
    template <int Bits>
    struct Dot;
    template <int Bits>
    using BlockGemm = std::conditional_t<Bits == 8, WordGemm, StripGemm<Avx2, Bits, 1, 4>>;
    struct UnsignedDot;
    struct LevelDot;

    static constexpr int kLanes = 8;
    static constexpr TileShape kFloatTile = {6, 1};
    static constexpr TileShape kIntTile = {4, 1};
    static constexpr TileShape kAttentionTile = kIntTile;
    static constexpr bool kFusesMultiplyAdd = true;
    static constexpr bool kWidensHalvesOnce = false;
    static constexpr bool kMultipliesByLane = false;
    static constexpr int kRowPanels = 4;
    static constexpr PrefetchDistances kPrefetch = {384, 0};
    static constexpr Interleave kInterleave = {1, 1};
    static constexpr bool kHasUnsignedDot = true;
    static constexpr int kDensestProducts = 16;

    static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

    static Floats load(const Half* from) { return _mm256_cvtph_ps(cpu::load<__m128i>(from)); }
    static Floats load(const int8_t* from) {
        const __m128i bytes = _mm_cvtsi64_si128(cpu::load<int64_t>(from));
        return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
    }
    static void store(Floats values, Half* to) { cpu::store(_mm256_cvtps_ph(values, 0), to); }

    static Ints densest(Ints x) { return bit_cast<Ints>(_mm256_madd_epi16(raw(x), raw(x))); }

    static __m256i raw(Ints values) { return bit_cast<__m256i>(values); }
    static __m256i quad_of(const int8_t* activations, ptrdiff_t quad) {
        return _mm256_set1_epi32(cpu::load<int32_t>(activations + 4 * quad));
    }
    static __m128i narrowed(Ints values) {
        return _mm_packs_epi32(_mm256_castsi256_si128(raw(values)),
                               _mm256_extracti128_si256(raw(values), 1));
    }

    // Adds up neighbouring 16-bit values.
    static Ints widened(__m256i pairs) {
        return bit_cast<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    }

    // Stops the compiler from gathering products into a tree, for which there are no registers.
    static Ints settled(Ints sums) {
        asm("" : "+x"(sums));
        return sums;
    }
};

// vpmaddubsw wants one operand unsigned, and saturates if that uses its whole range. So it gets the
// weights' magnitudes, and their signs go to the activations.
template <>
struct Avx2::Dot<8> {
    using Quads = Ints;
    static constexpr int kOffset = 0;

    static void store(Ints values, int8_t* to) {
        const __m128i words = narrowed(values);
        cpu::store(_mm_cvtsi128_si64(_mm_packs_epi16(words, words)), to);
    }

    template <int Quad>
    static Quads load(const int8_t* octet) {
        return cpu::load<Ints>(octet + Quad * kQuadBytes);
    }

    static Ints start(int32_t first) { return Ints{} + first; }
    static Ints finish(Ints sums, int32_t /*first*/) { return sums; }

    template <int Quad>
    static Ints dot(Ints sums, Quads w, const int8_t* a) {
        const __m256i with_signs = _mm256_sign_epi8(quad_of(a, Quad), raw(w));
        return settled(sums + widened(_mm256_maddubs_epi16(_mm256_abs_epi8(raw(w)), with_signs)));
    }
};

// Three instructions for 32 products instead of four.
struct Avx2::UnsignedDot : Dot<8> {
    static void store(Ints values, int8_t* to) {
        const __m128i words = narrowed(values);
        cpu::store(_mm_cvtsi128_si64(_mm_packus_epi16(words, words)), to);
    }

    template <int Quad>
    static Ints dot(Ints sums, Quads w, const int8_t* a) {
        return settled(sums + widened(_mm256_maddubs_epi16(quad_of(a, Quad), raw(w))));
    }
};

struct Avx2::LevelDot : Dot<8> {
    template <int Quad>
    static Ints dot(Ints sums, Quads w, const int8_t* a) {
        return settled(sums + widened(_mm256_maddubs_epi16(raw(w), quad_of(a, Quad))));
    }
};

// Nibbles cannot saturate vpmaddubsw, and a whole block of 32 adds up within 16 bits.
template <>
struct Avx2::Dot<4> : Dot<8> {
    static constexpr int kOffset = 8;

    template <int Quad>
    static Quads load(const int8_t* octet) {
        return nibbles<Quad>(cpu::load<Ints>(octet));
    }

    static Ints start(int32_t /*first*/) { return Ints{}; }
    static Ints finish(Ints sums, int32_t first) { return widened(raw(sums)) + first; }

    template <int Quad>
    static Ints dot(Ints sums, Quads w, const int8_t* a) {
        const __m256i pairs = _mm256_maddubs_epi16(raw(w), quad_of(a, Quad));
        return settled(bit_cast<Ints>(_mm256_add_epi16(raw(sums), pairs)));
    }
};

// The BlockGemm for q8. In 16 bits, 32 products take two multiplications and two additions, which
// suit the pipelines better than Dot<8>'s instructions. On a Zen 3 that is 9% quicker for 48 rows,
// and a fifth for 4. Winograd's inner product, which halves the multiplications, was no quicker.
//
// Of every four columns, the even ones and the odd ones each make a pair of words. A weight stays
// in the upper byte of its word, which saves a shift, so the sums come times 256.
struct WordGemm {
    using Floats = Avx2::Floats;
    using Ints = Avx2::Ints;
    using Product = BlockProduct<Avx2, 8>;
    using Row = int32_t[2][kMinGroup / 4];  // the pairs of even columns, and of odd ones
    static constexpr size_t kRows = 6;

    VKNN_APART static void run(const Product& product) {
        const size_t rows = product.task.rows;
        const size_t panels = product.task.panels;
        clear<Floats>(product.c, rows * kTaskCols);
        product.each_block(0, 0, product.a.depth, [&](const Block& block) VKNN_INLINED {
            alignas(32) Row words[kTaskRows];
            for (size_t r = 0; r < rows; ++r) {
                const auto bytes = load<__m256i>(block.left + r * kMinGroup);
                store(_mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8), words[r][0]);
                store(_mm256_srai_epi16(bytes, 8), words[r][1]);
            }
            Product::prefetch_scales(block, panels);
            for (size_t p = 0; p < panels; ++p) {
                product.prefetch_after(block, 2 * p);
                product.prefetch_after(block, 2 * p + 1);
                const Half* stored = block.scales + p * block.scale_stride;
                const Floats scales[] = {Avx2::load(stored) / 256, Avx2::load(stored + 8) / 256};
                if (rows < 3 * kRows) {
                    cover<kRows>(block, p, words, scales, 0);
                } else {
                    cover_widened(block, p, words, scales);
                }
            }
        });
    }

    // Several tiles share the widening of the weights.
    VKNN_INLINED static void cover_widened(const Block& block, size_t panel, const Row* words,
                                           const Floats* scales) {
        __m256i widened[kMinGroup];
        VKNN_UNROLL for (size_t i = 0; i < kMinGroup / 2; ++i) {
            widened[2 * i] = pairs_of(block.right + panel * block.panel_stride, i, 0);
            widened[2 * i + 1] = pairs_of(block.right + panel * block.panel_stride, i, 1);
        }
        size_t row = 0;
        for (; row + kRows <= block.rows + size_t{0}; row += kRows) {
            tile<kRows>(+widened, scales, words + row, block.left_scales + row,
                        block.totals + row * kTaskCols + panel * kPanel);
        }
        cover<kRows - 1>(block, panel, words, scales, row);
    }

    template <size_t R>
    VKNN_INLINED static void cover(const Block& block, size_t panel, const Row* words,
                                   const Floats* scales, size_t row) {
        const size_t rows = block.rows;
        for (; row + R <= rows; row += R) {
            tile<R>(block.right + panel * block.panel_stride, scales, words + row,
                    block.left_scales + row, block.totals + row * kTaskCols + panel * kPanel);
        }
        if constexpr (R > 1) {
            if (row < rows) cover<R - 1>(block, panel, words, scales, row);
        }
    }

    // Vector `v` of a panel's pair of columns `i`: from its bytes, or from a copy that has them
    // all.
    static __m256i pairs_of(const int8_t* right, size_t i, size_t v) {
        const auto bytes = load<__m256i>(right + i / 2 * kQuadBytes + 32 * v);
        return i % 2 == 0 ? _mm256_slli_epi16(bytes, 8) : bytes & _mm256_set1_epi16(-0x100);
    }
    static __m256i pairs_of(const __m256i* widened, size_t i, size_t v) {
        return widened[2 * i + v];
    }

    template <size_t R, class Weights>
    VKNN_APART static void tile(const Weights* right, const Floats* scales, const Row* words,
                                const float* left_scales, float* totals) {
        Ints sums[R][2] = {};
        VKNN_UNROLL for (size_t i = 0; i < kMinGroup / 2; ++i) {
            const __m256i weights[] = {pairs_of(right, i, 0), pairs_of(right, i, 1)};
            VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
                const __m256i pair = _mm256_set1_epi32(words[r][i % 2][i / 2]);
                VKNN_UNROLL for (size_t v = 0; v < 2; ++v) {
                    const auto products = bit_cast<Ints>(_mm256_madd_epi16(pair, weights[v]));
                    sums[r][v] = Avx2::settled(sums[r][v] + products);
                }
            }
            asm("" : "+r"(right));  // or the bytes would be kept for the odd columns, on the stack
        }
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
            const auto left_scale = broadcast<Floats>(left_scales[r]);
            VKNN_UNROLL for (size_t v = 0; v < 2; ++v) {
                const Floats scaled = __builtin_convertvector(sums[r][v], Floats) * scales[v];
                float* total = totals + r * kTaskCols + v * Avx2::kLanes;
                store(Avx2::multiply_add(scaled, left_scale, load<Floats>(total)), total);
            }
        }
    }
};

}  // namespace

const Kernels kAvx2Kernels = kernels_for<Avx2>("avx2");

}  // namespace vknn::cpu
