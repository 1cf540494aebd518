// x86-64 with AVX-512 F, BW, DQ, VL and VNNI.
#include <immintrin.h>

#include "cpu/kernels/all.h"
#include "cpu/kernels/strip_gemm.h"

namespace vknn::cpu {
namespace {

struct Avx512 {
    using Floats = float __attribute__((vector_size(64)));
    using Ints = int32_t __attribute__((vector_size(64)));

    static constexpr int kLanes = 16;
    static constexpr TileShape kFloatTile = {6, 4};
    static constexpr TileShape kIntTile = {6, 4};
    static constexpr TileShape kAttentionTile = {8, 3};
    static constexpr bool kFusesMultiplyAdd = true;
    static constexpr bool kWidensHalvesOnce = false;
    static constexpr bool kMultipliesByLane = false;
    static constexpr int kRowPanels = 4;
    static constexpr PrefetchDistances kPrefetch = {256, 2048};
    static constexpr Interleave kInterleave = {1, 1};
    static constexpr bool kHasUnsignedDot = true;
    static constexpr int kDensestProducts = 64;

    static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

    // The unmasked form draws a false warning about an uninitialised value from gcc 12.
    static Floats load(const Half* from) {
        return _mm512_maskz_cvtph_ps(0xFFFF, cpu::load<__m256i>(from));
    }
    static Floats load(const int8_t* from) {
        const __m512i words = _mm512_maskz_cvtepi8_epi32(0xFFFF, cpu::load<__m128i>(from));
        return __builtin_convertvector(bit_cast<Ints>(words), Floats);
    }
    static void store(Floats values, Half* to) {
        __m256 halves[2];
        cpu::store(values, halves);
        for (size_t i = 0; i < 2; ++i) cpu::store(_mm256_cvtps_ph(halves[i], 0), to + 8 * i);
    }

    static Ints dpbusd(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
        return bit_cast<Ints>(_mm512_dpbusd_epi32(bit_cast<__m512i>(sums),
                                                  bit_cast<__m512i>(unsigned_bytes),
                                                  bit_cast<__m512i>(signed_bytes)));
    }
    static Ints densest(Ints x) { return dpbusd(x, x, x); }

    // vpdpbusd wants one operand unsigned. Nibbles are, and bytes get 128 added as they are loaded.
    // The accumulator starts with what takes that offset away again.
    template <int Bits>
    struct Dot {
        using Quads = Ints;
        static constexpr int kOffset = 1 << (Bits - 1);

        static void store(Ints values, int8_t* to) { store_bytes(values, to); }

        template <int Quad>
        static Quads load(const int8_t* octet) {
            if constexpr (Bits == 4) return nibbles<Quad>(cpu::load<Ints>(octet));
            return cpu::load<Ints>(octet + Quad * kQuadBytes) ^ ~0x7F7F7F7F;
        }

        static Ints start(int32_t first) { return Ints{} + first; }
        static Ints finish(Ints sums, int32_t /*first*/) { return sums; }

        template <int Quad>
        static Ints dot(Ints sums, Quads w, const int8_t* a) {
            return dpbusd(sums, w, Ints{} + cpu::load<int32_t>(a + ptrdiff_t{4} * Quad));
        }
    };

    template <int Bits>
    using BlockGemm = StripGemm<Avx512, Bits, 2, 3>;  // 5% quicker than 4 rows on a Zen 4

    struct LevelDot : Dot<8> {
        static constexpr int kOffset = 0;

        template <int Quad>
        static Quads load(const int8_t* octet) {
            return cpu::load<Ints>(octet + Quad * kQuadBytes);
        }
    };

    // With the offset on the activations, the weights need none.
    struct UnsignedDot : LevelDot {
        template <int Quad>
        static Ints dot(Ints sums, Quads w, const int8_t* a) {
            return dpbusd(sums, Ints{} + cpu::load<int32_t>(a + ptrdiff_t{4} * Quad), w);
        }
    };
};

}  // namespace

const Kernels kAvx512Kernels = kernels_for<Avx512>("avx512vnni");

}  // namespace vknn::cpu
