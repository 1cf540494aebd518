// Any CPU: 128-bit vectors, which the compiler maps to SSE2 or NEON.
#include "cpu/kernels/all.h"
#include "cpu/kernels/strip_gemm.h"

namespace vknn::cpu {
namespace {

struct Portable {
    using Floats = float __attribute__((vector_size(16)));
    using Ints = int32_t __attribute__((vector_size(16)));

    static constexpr int kLanes = 4;
    static constexpr TileShape kFloatTile = {3, 1};
    static constexpr TileShape kIntTile = {2, 1};
    static constexpr TileShape kAttentionTile = kIntTile;
    static constexpr bool kFusesMultiplyAdd = false;
    static constexpr bool kWidensHalvesOnce = true;
    static constexpr bool kMultipliesByLane = false;
    static constexpr int kRowPanels = 1;
    static constexpr PrefetchDistances kPrefetch = {256, 2048};
    static constexpr Interleave kInterleave = {1, 1};
    static constexpr bool kHasUnsignedDot = false;
    static constexpr int kDensestProducts = 4;

    static Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__ARM_FEATURE_FMA) || defined(__FMA__)
        for (int i = 0; i < kLanes; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
        return c;
#else
        return a * b + c;
#endif
    }

    // As to_float does it.
    static Floats load(const Half* from) {
        using Halves = Half __attribute__((vector_size(8)));
        using Words = uint32_t __attribute__((vector_size(16)));
        const Words bits = __builtin_convertvector(cpu::load<Halves>(from), Words);
        const Words rest = (bits & 0x7FFF) << 13;
        const Words special = bit_cast<Words>(rest >= 0x0F800000) & 0x7F800000;
        const auto magnitude = bit_cast<Words>(bit_cast<Floats>(rest) * 0x1p112F);
        return bit_cast<Floats>(magnitude | special | (bits & 0x8000) << 16);
    }
    static Floats load(const int8_t* from) {
        return __builtin_convertvector(Ints{from[0], from[1], from[2], from[3]}, Floats);
    }
    static void store(Floats values, Half* to) {
        for (int i = 0; i < kLanes; ++i) to[i] = to_half(values[i]);
    }

    static Ints densest(Ints x) { return (x & 0x7FFF) * (x & 0x7FFF); }

    template <int Bits>
    struct Dot {
        struct Quads {
            Ints k[4];
        };
        static constexpr int kOffset = 0;

        static void store(Ints values, int8_t* to) { store_bytes(values, to); }

        template <int Quad>
        static Quads load(const int8_t* octet) {
            const auto column = [&](size_t k) {
                return column_of<Ints, Bits>(octet, size_t{4} * Quad + k);
            };
            return {{column(0), column(1), column(2), column(3)}};
        }

        static Ints start(int32_t first) { return Ints{} + first; }
        static Ints finish(Ints sums, int32_t /*first*/) { return sums; }

        template <int Quad>
        static Ints dot(Ints sums, const Quads& w, const int8_t* a) {
            a += ptrdiff_t{4} * Quad;
            return sums + w.k[0] * a[0] + w.k[1] * a[1] + w.k[2] * a[2] + w.k[3] * a[3];
        }
    };
    template <int Bits>
    using BlockGemm = StripGemm<Portable, Bits, 1, 1>;
    using LevelDot = Dot<8>;
};

}  // namespace

const Kernels kPortableKernels = kernels_for<Portable>("portable");

}  // namespace vknn::cpu
