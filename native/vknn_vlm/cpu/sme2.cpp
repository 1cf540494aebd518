// The GEMMs of the tower and the prefill on Arm's matrix unit, at any vector length.
//
// smopa adds the products of two panels, 4 columns deep, to a tile of sums. So the activations are
// laid out like the weights, and a task's four panels each get one of the four tiles. The sums are
// exact, and are scaled as IntProduct and BlockProduct do it, so the results have the same bits.
#include "cpu/kernels.h"

#if defined(__clang__) && __clang_major__ >= 19 && !defined(_WIN32)

#include <arm_sme.h>

#include "cpu/arm.h"

#define VKNN_SME2 __attribute__((target("sme2")))

namespace vknn::cpu {
namespace {

struct Sme2 : Arm<Sme2> {
    static constexpr Interleave kInterleave = {kPanel, 4};
};

// A task, as plain addresses.
struct Operands {
    const int8_t* left;  // the first block
    const float* left_scales;
    size_t rows;
    size_t padded_rows;  // of the whole job, which is how far apart its blocks are
    size_t depth;
    size_t block;
    size_t group;
    const int8_t* right[kTaskPanels];
    const Half* scales[kTaskPanels];
    float* totals;  // in rows of kTaskCols
};

// What one set of tiles covers: `size` rows, and as many outputs of each panel.
struct Corner {
    size_t row;
    size_t lane;
    size_t size;
};

// Adds 8 columns to a tile.
template <int Bits, int Tile>
VKNN_SME2 VKNN_INLINED inline void add_octet(
    svbool_t bytes, svint8_t first, svint8_t second,
    const int8_t* octet) __arm_streaming __arm_inout("za") {
    svint8_t low = svld1(bytes, octet);
    svint8_t high;
    if constexpr (Bits == 8) {
        high = svld1(bytes, octet + kQuadBytes);
    } else {
        high = svsub_x(bytes, svreinterpret_s8(svlsr_x(bytes, svreinterpret_u8(low), 4)), 8);
        low = svsub_x(bytes, svand_x(bytes, low, 15), 8);
    }
    svmopa_za32_m(Tile, bytes, bytes, first, low);
    svmopa_za32_m(Tile, bytes, bytes, second, high);
}

template <bool IsShort, int Row>
VKNN_SME2 VKNN_INLINED inline void add_row(svbool_t words, svfloat32x4_t sums, svfloat32_t scale,
                                           svfloat32_t left, float* totals) __arm_streaming {
    float* at = totals + Row * kTaskCols;
    const svfloat32_t sum = svget4(sums, Row);
    const svfloat32_t total = svld1(words, at);
    svst1(words, at,
          IsShort ? svmla_lane(total, svmul_x(words, sum, scale), left, Row)
                  : svmla_x(words, total, sum, svmul_lane(scale, left, Row)));
}

// Scales a tile's sums of the block at column `k`, and adds them to the totals.
template <bool IsShort, int Tile>
VKNN_SME2 VKNN_INLINED inline void add_tile(const Operands& job, Corner at,
                                            size_t k) __arm_streaming __arm_in("za") {
    const svbool_t words = svwhilelt_b32_u64(0, at.size);
    const svuint32_t halves =
        svld1uh_u32(words, job.scales[Tile] + k / job.group * kPanel + at.lane);
    const svfloat32_t scale = svcvt_f32_x(words, svreinterpret_f16(halves));
    const float* left_scales = job.left_scales + k / job.block * job.padded_rows + at.row;
    float* totals = job.totals + at.row * kTaskCols + size_t{Tile} * kPanel + at.lane;
    for (uint32_t row = 0; row < at.size; row += 4, totals += 4 * kTaskCols) {
        const svfloat32x4_t sums = svcvt_f32(svread_hor_za32_s32_vg4(Tile, row));
        const svfloat32_t left = svld1rq(svptrue_b32(), left_scales + row);
        add_row<IsShort, 0>(words, sums, scale, left, totals);
        add_row<IsShort, 1>(words, sums, scale, left, totals);
        add_row<IsShort, 2>(words, sums, scale, left, totals);
        add_row<IsShort, 3>(words, sums, scale, left, totals);
    }
}

template <int Bits, bool IsShort>
VKNN_SME2 VKNN_INLINED inline void add_block(const Operands& job, Corner at,
                                             size_t k) __arm_streaming __arm_inout("za") {
    const svbool_t bytes = svwhilelt_b8_u64(0, 4 * at.size);
    const int8_t* left =
        job.left + k * job.padded_rows + at.row / kPanel * kPanel * job.block + at.row % kPanel * 4;
    svzero_za();
    for (size_t column = k; column < k + job.block; column += 8, left += 2 * kQuadBytes) {
        const svint8_t first = svld1(bytes, left);
        const svint8_t second = svld1(bytes, left + kQuadBytes);
        const size_t offset = column * kPanel * Bits / 8 + at.lane * 4;
        add_octet<Bits, 0>(bytes, first, second, job.right[0] + offset);
        add_octet<Bits, 1>(bytes, first, second, job.right[1] + offset);
        add_octet<Bits, 2>(bytes, first, second, job.right[2] + offset);
        add_octet<Bits, 3>(bytes, first, second, job.right[3] + offset);
    }
    add_tile<IsShort, 0>(job, at, k);
    add_tile<IsShort, 1>(job, at, k);
    add_tile<IsShort, 2>(job, at, k);
    add_tile<IsShort, 3>(job, at, k);
}

// Vectors of more than 512 bits are used only that far.
template <int Bits, bool IsShort>
VKNN_SME2 void multiply(const Operands* operands) __arm_streaming __arm_inout("za") {
    const Operands& job = *operands;
    const size_t size = svcntw() < kPanel ? svcntw() : kPanel;
    for (size_t row = 0; row < job.rows; row += size) {
        for (size_t lane = 0; lane < kPanel; lane += size) {
            for (size_t k = 0; k < job.depth; k += job.block) {
                add_block<Bits, IsShort>(job, {row, lane, size}, k);
            }
        }
    }
}

// A plain call would need the ABI's support routines, which Zig lacks. They save a caller's own
// tiles, and ours have none. Changing the mode clears every vector register.
template <int Bits, bool IsShort>
VKNN_APART void multiply_streaming(const Operands& operands) {
    asm volatile(
        "mov x0, %0\n"
        ".inst 0xD503477F\n"  // smstart
        "blr %1\n"
        ".inst 0xD503467F"  // smstop
        :
        : "r"(&operands), "r"(&multiply<Bits, IsShort>)
        : "memory", "cc", "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
          "x12", "x13", "x14", "x15", "x16", "x17", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6",
          "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19",
          "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
}

void linear(const LinearJob& job, const LinearTask& task) {
    const Quantised& a = job.quantised;
    const Matrix& b = job.weights;
    alignas(64) float totals[kTaskRows * kTaskCols];
    clear<Sme2::Floats>(totals, round_up(task.rows, kPanel) * kTaskCols);
    Operands operands = {a.values + task.row * a.block,
                         a.scales + task.row,
                         static_cast<size_t>(task.rows),
                         static_cast<size_t>(a.rows),
                         static_cast<size_t>(a.depth),
                         static_cast<size_t>(a.block),
                         static_cast<size_t>(b.group),
                         {},
                         {},
                         totals};
    for (int p = 0; p < kTaskPanels; ++p) {  // a task with fewer panels repeats its last
        const size_t panel = task.panel + smaller(p, task.panels - 1) * task.spacing;
        operands.right[p] = static_cast<const int8_t*>(b.values) + panel * bytes_per_panel(b);
        operands.scales[p] = b.scales + panel * scales_per_panel(b);
    }
    const auto run = b.type == WeightType::q4 ? multiply_streaming<4, true>
                     : has_short_blocks(job)  ? multiply_streaming<8, true>
                                              : multiply_streaming<8, false>;
    run(operands);
    finish<Sme2::Floats>(job, task, totals);
}

constexpr LinearKernels kKernels = {quantise<Sme2>, linear};

}  // namespace

const LinearKernels* const kSme2Kernels = &kKernels;

}  // namespace vknn::cpu

#else

const vknn::cpu::LinearKernels* const vknn::cpu::kSme2Kernels = nullptr;

#endif
