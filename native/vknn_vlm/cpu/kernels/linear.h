#pragma once

#include "cpu/kernels/block_gemm.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/gemm.h"

namespace vknn::cpu {

static inline bool may_be_unsigned(const LinearJob& job) {
    return job.weights.sums && job.quantised.block == job.quantised.depth;
}

// Whether the job is one for BlockProduct.
static inline bool has_short_blocks(const LinearJob& job) {
    return job.quantised.block == kMinGroup && !may_be_unsigned(job);
}

template <class Isa>
static void quantise(const LinearJob& job, const float* in, size_t row) {
    const auto round = job.weights.type == WeightType::q4 ? quantise_blocks<Isa, 4>
                       : may_be_unsigned(job)             ? quantise_row<Isa, Isa::kHasUnsignedDot>
                       : has_short_blocks(job)            ? quantise_blocks<Isa, 8>
                                                          : quantise_row<Isa>;
    round(in, job.weights.cols, job.quantised, row);
}

// Column `k` of the weights whose lanes start at `values`, before their scales.
template <class Ints, int Bits>
static inline Ints column_of(const int8_t* values, size_t k) {
    const auto quads = load<Ints>(values + k / (32 / Bits) * kQuadBytes);
    if constexpr (Bits == 4) return ((quads >> (k % 4 * 8 + (k & 4))) & 15) - 8;
    return signed_byte(quads, k % 4);
}

// Quantised weights with fp32 activations: the weights are dequantised a slice at a time.
template <class Isa, int Bits>
static void multiply_expanded(const Matrix& m, const float* in, const LinearTask& task,
                              float* sums) {
    using V = typename Isa::Floats;
    constexpr size_t kSlice = size_t{kMinGroup} * kPanel;
    alignas(64) float expanded[kTaskPanels * kSlice];
    const size_t cols = m.cols;
    for (size_t start = 0; start < cols; start += kMinGroup) {
        for (int p = 0; p < task.panels; ++p) {
            const size_t panel = task.panel + p * task.spacing;
            const int8_t* values = static_cast<const int8_t*>(m.values) +
                                   panel * bytes_per_panel(m) + start * kPanel * Bits / 8;
            const Half* scales = m.scales + panel * scales_per_panel(m) + start / m.group * kPanel;
            for (size_t lane = 0; lane < kPanel; lane += Isa::kLanes) {
                const V scale = Isa::load(scales + lane);
                VKNN_UNROLL for (size_t k = 0; k < kMinGroup; ++k) {
                    const auto column = column_of<typename Isa::Ints, Bits>(values + lane * 4, k);
                    store(__builtin_convertvector(column, V) * scale,
                          expanded + p * kSlice + k * kPanel + lane);
                }
            }
        }
        const auto depth = static_cast<int>(smaller<size_t>(kMinGroup, cols - start));
        FloatProduct<Isa, float>{in + start, cols, expanded,  kSlice,
                                 depth,      sums, kTaskCols, start > 0}
            .run(task.rows, task.panels);
    }
}

template <class Isa, int Bits>
static void multiply_quantised(const LinearJob& job, const LinearTask& task, float* sums) {
    const Matrix& m = job.weights;
    if (job.quantised.block == 0) {
        multiply_expanded<Isa, Bits>(m, job.in + task.row * m.cols, task, sums);
    } else if (may_be_unsigned(job)) {
        IntProduct<Isa, Isa::kHasUnsignedDot>{job, task, sums}.run();
    } else if (has_short_blocks(job)) {
        if (task.rows > 1) prefetch_outputs(job, task);
        BlockProduct<Isa, Bits>{job.quantised, m, task, sums}.run();
    } else {  // only q8 has longer groups
        IntProduct<Isa, false>{job, task, sums}.run();
    }
}

template <class Isa>
static void linear(const LinearJob& job, const LinearTask& task) {
    const Matrix& m = job.weights;
    alignas(64) float sums[kTaskRows * kTaskCols];
    if (m.type == WeightType::f16) {
        const size_t cols = m.cols;
        const size_t stride = values_per_panel(m);
        const Half* weights = static_cast<const Half*>(m.values) + task.panel * stride;
        FloatProduct<Isa, Half>{job.in + task.row * cols,
                                cols,
                                weights,
                                stride * task.spacing,
                                m.cols,
                                sums,
                                kTaskCols,
                                false}
            .run(task.rows, task.panels);
    } else if (m.type == WeightType::q8) {
        multiply_quantised<Isa, 8>(job, task, sums);
    } else {
        multiply_quantised<Isa, 4>(job, task, sums);
    }
    finish<typename Isa::Floats>(job, task, sums);
}

}  // namespace vknn::cpu
