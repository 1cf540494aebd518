// What the three arm64 instruction sets share.
#pragma once

#include <arm_neon.h>

#include "cpu/kernels/all.h"
#include "cpu/kernels/tile_gemm.h"

namespace vknn::cpu {

// `Set` is the including file's own type, which keeps this code apart from the other files' copies.
template <class Set>
struct Arm {
    using Floats = float __attribute__((vector_size(16)));
    using Ints = int32_t __attribute__((vector_size(16)));

    using BlockWeights = int8x16_t[kMinGroup / 4];
    template <int Bits>
    using BlockGemm = TileGemm<Set, Bits, 12>;

    static constexpr int kLanes = 4;
    static constexpr TileShape kFloatTile = {4, 1};
    static constexpr TileShape kIntTile = {4, 1};
    static constexpr TileShape kAttentionTile = kIntTile;
    static constexpr bool kFusesMultiplyAdd = true;
    static constexpr bool kWidensHalvesOnce = true;
    static constexpr bool kMultipliesByLane = true;
    static constexpr int kRowPanels = 2;
    static constexpr PrefetchDistances kPrefetch = {256, 2048};
    static constexpr Interleave kInterleave = {1, 1};
    static constexpr bool kHasUnsignedDot = false;
    static constexpr int kDensestProducts = 16;

    static Floats multiply_add(Floats a, Floats b, Floats c) {
        return bit_cast<Floats>(vfmaq_f32(bit_cast<float32x4_t>(c), bit_cast<float32x4_t>(a),
                                          bit_cast<float32x4_t>(b)));
    }

    static Floats load(const Half* from) {
        return bit_cast<Floats>(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))));
    }
    // Each byte goes to the top of its lane, which is then read as a fixed-point number.
    static Floats load(const int8_t* from) {
        const uint32x4_t places = {0x00FFFFFF, 0x01FFFFFF, 0x02FFFFFF, 0x03FFFFFF};
        const int32x4_t four = vdupq_n_s32(cpu::load<int32_t>(from));
        const int8x16_t tops = vqtbl1q_s8(vreinterpretq_s8_s32(four), vreinterpretq_u8_u32(places));
        return bit_cast<Floats>(vcvtq_n_f32_s32(vreinterpretq_s32_s8(tops), 24));
    }
    static void store(Floats values, Half* to) {
        vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(bit_cast<float32x4_t>(values))));
    }

    // Adds each lane's 4 weights times the first (0) or second (1) half of `eight`.
    template <int Quad>
    static Ints sdot(Ints sums, int8x16_t weights, int8x8_t eight) {
#ifdef __ARM_FEATURE_DOTPROD
        return bit_cast<Ints>(vdotq_lane_s32(bit_cast<int32x4_t>(sums), weights, eight, Quad));
#else
        // Activations stay within 127 either way, so the sum of two products fits 16 bits.
        const int8x16_t four =
            vreinterpretq_s8_s32(vdupq_lane_s32(vreinterpret_s32_s8(eight), Quad));
        const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(weights), vget_low_s8(four)),
                                           vmull_high_s8(weights, four));
        return bit_cast<Ints>(vpadalq_s16(bit_cast<int32x4_t>(sums), pairs));
#endif
    }

    static Ints densest(Ints x) {
        return sdot<0>(x, bit_cast<int8x16_t>(x), vget_low_s8(bit_cast<int8x16_t>(x)));
    }

    template <int Bits>
    struct Dot {
        struct Quads {
            int8x16_t bytes;
        };
        static constexpr int kOffset = Bits == 4 ? 8 : 0;

        static void store(Ints values, int8_t* to) { store_bytes(values, to); }

        template <int Quad>
        static Quads load(const int8_t* octet) {
            if constexpr (Bits == 8) return {vld1q_s8(octet + Quad * kQuadBytes)};
            const uint8x16_t both = vreinterpretq_u8_s8(vld1q_s8(octet));
            return {vreinterpretq_s8_u8(Quad == 0 ? vandq_u8(both, vdupq_n_u8(15))
                                                  : vshrq_n_u8(both, 4))};
        }

        static Ints start(int32_t first) { return Ints{} + first; }
        static Ints finish(Ints sums, int32_t /*first*/) { return sums; }

        template <int Quad>
        static Ints dot(Ints sums, const Quads& w, const int8_t* a) {
            return sdot<Quad>(sums, w.bytes, vld1_s8(a));
        }
    };
    using LevelDot = Dot<8>;

    // Nibbles come with their sign, so that all rows' sums start from the same value.
    template <int Bits>
    VKNN_INLINED static void load_block(const int8_t* from, BlockWeights& weights) {
        VKNN_UNROLL for (size_t i = 0; i < kMinGroup / 4; i += 2, from += size_t{kPanel} * Bits) {
            if constexpr (Bits == 8) {
                weights[i] = vld1q_s8(from);
                weights[i + 1] = vld1q_s8(from + kQuadBytes);
            } else {
                const int8x16_t both = veorq_s8(vld1q_s8(from), vdupq_n_s8(-0x78));
                weights[i] = vshlq_n_s8(both, 4);
                weights[i + 1] = vandq_s8(both, vdupq_n_s8(-0x10));
            }
        }
    }

    VKNN_INLINED static void dot_pair(Ints (&sums)[2], const BlockWeights& weights,
                                      const int8_t* left) {
        VKNN_UNROLL for (size_t i = 0; i < kMinGroup / 4; i += 4) {
            VKNN_UNROLL for (size_t r = 0; r < 2; ++r) {
                const int8x16_t row = vld1q_s8(left + r * kMinGroup + 4 * i);
                sums[r] = sdot<0>(sums[r], weights[i], vget_low_s8(row));
                sums[r] = sdot<1>(sums[r], weights[i + 1], vget_low_s8(row));
                sums[r] = sdot<0>(sums[r], weights[i + 2], vget_high_s8(row));
                sums[r] = sdot<1>(sums[r], weights[i + 3], vget_high_s8(row));
            }
        }
    }

    template <int Row>
    static Floats by_output(Floats four) {
        return four;
    }
    template <int Row>
    static Floats by_row(const float* two) {
        return broadcast<Floats>(two[Row]);
    }
    static void as_rows(Floats (& /*pair*/)[2]) {}
};

}  // namespace vknn::cpu
