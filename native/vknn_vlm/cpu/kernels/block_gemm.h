// GEMV for the decoder, whose activations have a scale for every 32 columns, and what its GEMMs
// share. Each instruction set names its GEMM, which also decodes several rows, as `BlockGemm`.
//
// A block's integer sums start from kRounderBits. Read as floats they are then kRounder + sum,
// which saves a conversion. Every path adds (sum * the weights' scale) * the activations' scale to
// a total, block by block, and so gives the same bits.
#pragma once

#include "cpu/kernels/gemm.h"

namespace vknn::cpu {

// One block of a task's rows, and of its weights from some output on.
struct Block {
    const int8_t* left;
    const float* left_scales;
    const int32_t* starts;
    int rows;
    const int8_t* right;
    size_t panel_stride;
    const Half* scales;
    size_t scale_stride;
    float* totals;  // in rows of kTaskCols
};

// c = a * b for activations in blocks of kMinGroup, and weights of `Bits`.
template <class Isa, int Bits>
struct BlockProduct {
    using V = typename Isa::Floats;
    using Ints = typename Isa::Ints;
    using Dot = typename Isa::template Dot<Bits>;
    static constexpr size_t kBlockBytes = size_t{kMinGroup} * kPanel * Bits / 8;  // of a panel
    static constexpr size_t kPanelVectors = kPanel / Isa::kLanes;

    const Quantised& a;
    const Matrix& b;
    LinearTask task;
    float* c;  // in rows of kTaskCols, an even number of them

    void run() const {
        if (task.rows > 1) return Isa::template BlockGemm<Bits>::run(*this);
        cover_panels<1, Isa::kRowPanels>(*this, 0, 1, 0, task.panels);
    }

    // Calls work(block) over the columns [begin, end), from the task's panel `panel` on.
    template <class Work>
    VKNN_INLINED void each_block(size_t panel, int begin, int end, const Work& work) const {
        const size_t first = task.panel + panel * task.spacing;
        const size_t rows = a.rows;
        const size_t skipped = begin / kMinGroup;
        const size_t at = skipped * rows + task.row;
        const int group = b.group;
        const size_t groups = begin / group;
        Block block = {activation_at<Isa>(a.values, kMinGroup, at, 0),
                       a.scales + at,
                       a.starts + at,
                       task.rows,
                       static_cast<const int8_t*>(b.values) + first * bytes_per_panel(b) +
                           skipped * kBlockBytes,
                       bytes_per_panel(b) * task.spacing,
                       b.scales + first * scales_per_panel(b) + groups * kPanel,
                       scales_per_panel(b) * task.spacing,
                       c + panel * kPanel};
        for (int k = begin, group_end = static_cast<int>(groups + 1) * group;;) {
            work(block);
            k += kMinGroup;
            if (k >= end) break;
            block.left += rows * kMinGroup;
            block.left_scales += rows;
            block.starts += rows;
            block.right += kBlockBytes;
            if (k == group_end) {
                group_end += group;
                block.scales += kPanel;
            }
        }
    }

    // Vector `v` of a row of panels prefetches its share of later blocks. A thread's next task has
    // the panels that follow these, or if they are spaced, the one that follows each.
    VKNN_INLINED void prefetch_after(const Block& block, size_t v) const {
        constexpr size_t kShare = kBlockBytes / kPanelVectors;
        const size_t far = task.spacing == 1 ? kTaskPanels * block.panel_stride : Isa::kPrefetch.l2;
        const int8_t* share =
            block.right + lane_offset<Isa>(v, block.panel_stride, kShare / Isa::kLanes);
        VKNN_UNROLL for (size_t line = 0; line < kShare; line += 64) {
            prefetch(share + line, kBlockBytes);
            if (Isa::kPrefetch.l2 > 0 || far > 0) prefetch_far(share + line, far);
        }
    }

    VKNN_INLINED static void prefetch_scales(const Block& block, size_t panels) {
        for (size_t p = 0; p < panels; ++p) {
            prefetch_stream<Isa>(block.scales + p * block.scale_stride, 3);
        }
    }

    // GEMV, whose totals fit in registers.
    template <int R, int P>
    VKNN_APART void tile(size_t /*row*/, size_t panel) const {
        V totals[1][P * kPanelVectors] = {};
        each_block(panel, 0, a.depth, [&](const Block& block) VKNN_INLINED {
            prefetch_scales(block, P);
            const IntTile<Isa, Dot, Bits, kMinGroup> row = {block.left, block.starts, kMinGroup,
                                                            block.right, block.panel_stride};
            row.template sum<1, P>([&](size_t, size_t v, Ints sums) VKNN_INLINED {
                const V scale =
                    Isa::load(block.scales + lane_offset<Isa>(v, block.scale_stride, 1));
                totals[0][v] = Isa::multiply_add((bit_cast<V>(sums) - kRounder) * scale,
                                                 broadcast<V>(*block.left_scales), totals[0][v]);
            });
        });
        store_tile(totals, c + panel * kPanel, kTaskCols);
    }
};

}  // namespace vknn::cpu
