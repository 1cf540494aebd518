// arm64 with smmla: the Cortex-A510, the Cortex-A710 and later.
#include "cpu/arm.h"

namespace vknn::cpu {
namespace {

// smmla multiplies 2 rows by 2 outputs over 8 columns. Activations are stored in pairs of rows to
// suit it. The weights keep their common layout, and are zipped into shape as they are loaded; a
// tall tile, taken half a panel at a time, shares that cost among 8 rows. One row uses sdot.
struct I8mm : Arm<I8mm> {
    static constexpr TileShape kIntTile = {8, 1};
    static constexpr TileShape kBlockTile = {4, 1};
    static constexpr bool kPairsRows = true;
    static constexpr int kDensestProducts = 32;

    static Ints densest(Ints x) {
        return bit_cast<Ints>(
            vmmlaq_s32(bit_cast<int32x4_t>(x), bit_cast<int8x16_t>(x), bit_cast<int8x16_t>(x)));
    }

    // The sums over `count` columns, for R rows and the 8 outputs whose weights start at `w`.
    template <int Bits, size_t R, class Use>
    VKNN_INLINED static void dot_pairs(const int8_t* a, size_t pair_stride, const int8_t* w,
                                       size_t count, const Use& use) {
        int32x4_t squares[R / 2][4] = {};  // [pair of rows][pair of outputs]
        for (const int8_t* end = a + 2 * count; a != end; a += 16, w += size_t{Bits} * kPanel) {
            int8x16_t outputs[4];
            VKNN_UNROLL for (size_t v = 0; v < 2; ++v) {
                const int32x4_t first =
                    vreinterpretq_s32_s8(Dot<Bits>::template load<0>(w + 16 * v).bytes);
                const int32x4_t second =
                    vreinterpretq_s32_s8(Dot<Bits>::template load<1>(w + 16 * v).bytes);
                outputs[2 * v] = vreinterpretq_s8_s32(vzip1q_s32(first, second));
                outputs[2 * v + 1] = vreinterpretq_s8_s32(vzip2q_s32(first, second));
            }
            VKNN_UNROLL for (size_t r = 0; r < R / 2; ++r) {
                const int8x16_t rows = vld1q_s8(a + r * pair_stride);
                VKNN_UNROLL for (size_t n = 0; n < 4; ++n) squares[r][n] =
                    vmmlaq_s32(squares[r][n], rows, outputs[n]);
            }
        }
        VKNN_UNROLL for (size_t r = 0; r < R / 2; ++r) {
            VKNN_UNROLL for (size_t v = 0; v < 2; ++v) {
                const int64x2_t left = vreinterpretq_s64_s32(squares[r][2 * v]);
                const int64x2_t right = vreinterpretq_s64_s32(squares[r][2 * v + 1]);
                use(2 * r, v, bit_cast<Ints>(vzip1q_s64(left, right)));
                use(2 * r + 1, v, bit_cast<Ints>(vzip2q_s64(left, right)));
            }
        }
    }
};

}  // namespace

const Kernels kI8mmKernels = kernels_for<I8mm>("i8mm");

}  // namespace vknn::cpu
