// arm64 with smmla: the Cortex-A510, the Cortex-A710 and later.
#include "cpu/arm.h"

namespace vknn::cpu {
namespace {

// smmla multiplies 2 rows by 2 outputs over 8 columns, and gives a square of sums. Activations are
// stored in pairs of rows to suit it. The weights keep their common layout, and are zipped into
// shape as they are loaded, which many rows then share. One row uses sdot.
struct I8mm : Arm<I8mm> {
    template <int Bits>
    using BlockGemm = TileGemm<I8mm, Bits, 16>;

    static constexpr TileShape kIntTile = {8, 1};
    static constexpr TileShape kAttentionTile = kIntTile;
    static constexpr Interleave kInterleave = {2, 8};
    static constexpr int kDensestProducts = 32;

    static Ints densest(Ints x) {
        return bit_cast<Ints>(
            vmmlaq_s32(bit_cast<int32x4_t>(x), bit_cast<int8x16_t>(x), bit_cast<int8x16_t>(x)));
    }

    // From two quads of 4 outputs to 8 columns of two pairs of them.
    VKNN_INLINED static void zip(int8x16_t& first, int8x16_t& second) {
        const int32x4x2_t zipped =
            vzipq_s32(vreinterpretq_s32_s8(first), vreinterpretq_s32_s8(second));
        first = vreinterpretq_s8_s32(zipped.val[0]);
        second = vreinterpretq_s8_s32(zipped.val[1]);
    }

    template <int Bits>
    VKNN_INLINED static void load_block(const int8_t* from, BlockWeights& weights) {
        Arm::load_block<Bits>(from, weights);
        VKNN_UNROLL for (size_t i = 0; i < kMinGroup / 4; i += 2) zip(weights[i], weights[i + 1]);
    }

    VKNN_INLINED static void dot_pair(Ints (&sums)[2], const BlockWeights& weights,
                                      const int8_t* left) {
        VKNN_UNROLL for (size_t i = 0; i < kMinGroup / 4; ++i) {
            sums[i % 2] = bit_cast<Ints>(vmmlaq_s32(bit_cast<int32x4_t>(sums[i % 2]),
                                                    vld1q_s8(left + i / 2 * 16), weights[i]));
        }
    }

    template <int Square>
    static Floats by_output(Floats four) {
        return halves<Square>(four, four);
    }
    template <int Square>
    static Floats by_row(const float* two) {
        const float32x2_t both = vld1_f32(two);
        return Floats{both[0], both[0], both[1], both[1]};
    }
    static void as_rows(Floats (&pair)[2]) {
        const Floats upper = halves<0>(pair[0], pair[1]);
        pair[1] = halves<1>(pair[0], pair[1]);
        pair[0] = upper;
    }

    // The lower (0) or upper (1) halves of two vectors: one row of two squares.
    template <int Upper, class V>
    static V halves(V left, V right) {
        const auto a = bit_cast<int64x2_t>(left);
        const auto b = bit_cast<int64x2_t>(right);
        return bit_cast<V>(Upper == 0 ? vzip1q_s64(a, b) : vzip2q_s64(a, b));
    }

    // The sums over `count` columns, for R rows and the 8 outputs whose q8 weights start at `w`.
    template <size_t R, bool IsZipped = false, class Use>
    VKNN_INLINED static void dot_pairs(const int8_t* a, const int8_t* w, size_t count,
                                       int32_t start, const Use& use) {
        int32x4_t squares[R / 2][4];  // [pair of rows][pair of outputs]
        VKNN_UNROLL for (auto& pair : squares) {
            VKNN_UNROLL for (int32x4_t& square : pair) square = vdupq_n_s32(start);
        }
        const int8_t* end = a + 2 * count;
        do {
            int8x16_t outputs[4];
            VKNN_UNROLL for (size_t n = 0; n < 4; ++n) {
                outputs[n] = vld1q_s8(w + (IsZipped ? 16 * n : n / 2 * 16 + n % 2 * kQuadBytes));
            }
            if constexpr (!IsZipped) {
                zip(outputs[0], outputs[1]);
                zip(outputs[2], outputs[3]);
            }
            VKNN_UNROLL for (size_t r = 0; r < R / 2; ++r) {
                const int8x16_t rows = vld1q_s8(a + r * 2 * count);
                VKNN_UNROLL for (size_t n = 0; n < 4; ++n) {
                    squares[r][n] = vmmlaq_s32(squares[r][n], rows, outputs[n]);
                }
            }
            a += 16;
            w += IsZipped ? kQuadBytes : 2 * kQuadBytes;
        } while (a != end);
        VKNN_UNROLL for (size_t r = 0; r < R / 2; ++r) {
            VKNN_UNROLL for (size_t v = 0; v < 2; ++v) {
                const auto left = bit_cast<Ints>(squares[r][2 * v]);
                const auto right = bit_cast<Ints>(squares[r][2 * v + 1]);
                use(2 * r, v, halves<0>(left, right));
                use(2 * r + 1, v, halves<1>(left, right));
            }
        }
    }

    // IntProduct for the tower's usual task: a single block, and so many rows that it pays to zip
    // the weights once for all of them. Returns false for any other task.
    VKNN_APART static bool multiply_zipped(const LinearJob& job, const LinearTask& task, float* c) {
        constexpr size_t kMaxDepth = 5120;  // 40 KiB of stack
        constexpr size_t kRows = kIntTile.rows;
        const Quantised& a = job.quantised;
        const Matrix& b = job.weights;
        const size_t depth = a.depth;
        const size_t rows = task.rows;
        if (a.block != a.depth || depth > kMaxDepth || rows <= kRows || rows % kRows != 0)
            return false;
        prefetch_outputs(job, task);
        alignas(64) int8_t zipped[8 * kMaxDepth];
        for (size_t column = 0; column < task.panels * size_t{kPanel}; column += 8) {
            const size_t panel = task.panel + column / kPanel * task.spacing;
            const auto* from = static_cast<const int8_t*>(b.values) + panel * values_per_panel(b) +
                               column % kPanel * 4;
            for (size_t k = 0; k < depth; k += 8, from += 2 * kQuadBytes) {
                VKNN_UNROLL for (size_t v = 0; v < 2; ++v) {
                    int8x16_t first = vld1q_s8(from + 16 * v);
                    int8x16_t second = vld1q_s8(from + 16 * v + kQuadBytes);
                    zip(first, second);
                    vst1q_s8(zipped + 8 * k + 32 * v, first);
                    vst1q_s8(zipped + 8 * k + 32 * v + 16, second);
                }
            }
            const Half* stored = b.scales + panel * kPanel + column % kPanel;
            const Floats scales[] = {load(stored), load(stored + kLanes)};
            for (size_t row = 0; row < rows; row += kRows) {
                const float* left_scales = a.scales + task.row + row;
                float* out = c + row * kTaskCols + column;
                dot_pairs<kRows, true>(a.values + (task.row + row) * depth, zipped, depth, 0,
                                       [&](size_t r, size_t v, Ints sums) VKNN_INLINED {
                                           const Floats exact =
                                               __builtin_convertvector(sums, Floats);
                                           cpu::store(exact * (scales[v] * left_scales[r]),
                                                      out + r * kTaskCols + v * kLanes);
                                       });
            }
        }
        return true;
    }
};

}  // namespace

const Kernels kI8mmKernels = kernels_for<I8mm>("i8mm");

}  // namespace vknn::cpu
