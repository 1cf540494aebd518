// The GEMM and GEMV microkernels: register tiles of activation rows times panels of weights.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/quantise.h"
#include "cpu/kernels/simd.h"

namespace vknn::cpu {

// Calls op.tile<R, P>(row, panel) over rows [row, end), with narrower tiles for the last panels.
template <int R, int P, class Op>
static inline void cover_panels(const Op& op, int row, int end, int panel, int panels) {
    for (; panel + P <= panels; panel += P) {
        for (int r = row; r < end; r += R) op.template tile<R, P>(r, panel);
    }
    if constexpr (P > 1) cover_panels<R, R == 1 ? P - 1 : P / 2>(op, row, end, panel, panels);
}

// Covers rows [row, rows) with tiles of R rows and P panels, and the remainder with shorter
// tiles. GEMV takes `RowPanels` at once, to keep enough accumulators and memory streams busy.
template <int R, int P, int RowPanels, class Op>
static inline void cover(const Op& op, int row, int rows, int panels) {
    const int end = row + (rows - row) / R * R;
    if (end > row) cover_panels<R, R == 1 ? RowPanels : P>(op, row, end, 0, panels);
    if constexpr (R > 1) cover<Op::shorter(R), P, RowPanels>(op, end, rows, panels);
}

// A tile's accumulators start from what `c` holds, or from zero.
template <class V, size_t R, size_t Vectors>
VKNN_INLINED static inline void start_tile(V (&sums)[R][Vectors], const float* c, size_t stride,
                                           bool add) {
    VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
        VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
            sums[r][v] = add ? load<V>(c + r * stride + v * kLanesOf<V>) : V{};
        }
    }
}

template <class V, size_t R, size_t Vectors>
VKNN_INLINED static inline void store_tile(const V (&sums)[R][Vectors], float* c, size_t stride) {
    VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
        VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
            store(sums[r][v], c + r * stride + v * kLanesOf<V>);
        }
    }
}

// Where vector `v` of a row of panels starts, if they are `stride` apart and a lane has `per_lane`.
template <class Isa>
static constexpr size_t lane_offset(size_t v, size_t stride, size_t per_lane) {
    return v * Isa::kLanes / kPanel * stride + v * Isa::kLanes % kPanel * per_lane;
}

// c = a * b, or c += a * b, in fp32. A panel of b is [depth][16] values of T: float, Half or int8.
template <class Isa, class T>
struct FloatProduct {
    using V = typename Isa::Floats;

    const float* a;
    size_t a_stride;
    const T* b;
    size_t panel_stride;
    int depth;
    float* c;
    size_t c_stride;
    bool add;

    // A tile for each size of a group of query heads, so that decoding reads their keys once.
    static constexpr int shorter(int rows) { return smaller(rows - 1, 4); }

    void run(int rows, int panels) const {
        if constexpr (sizeof(T) < sizeof(float) && Isa::kWidensHalvesOnce) {
            if (rows > Isa::kFloatTile.rows) return run_widened(rows, panels);
        }
        cover<Isa::kFloatTile.rows, Isa::kFloatTile.panels, Isa::kRowPanels>(*this, 0, rows,
                                                                             panels);
    }

    // Converts a slice of a panel to fp32 for all the tiles, which add up in the same order.
    VKNN_APART void run_widened(int rows, size_t panels) const {
        constexpr int kSlice = 128;
        alignas(64) float slice[kSlice * kPanel];
        for (size_t panel = 0; panel < panels; ++panel) {
            const T* from = b + panel * panel_stride;
            for (int k = 0; k == 0 || k < depth; k += kSlice) {
                const int count = smaller(kSlice, depth - k);
                for (int i = 0; i < count * kPanel; i += kPanel, from += kPanel) {
                    prefetch_stream<Isa>(from);
                    VKNN_UNROLL for (int lane = 0; lane < kPanel; lane += Isa::kLanes) {
                        store(fetch(from + lane), slice + i + lane);
                    }
                }
                FloatProduct<Isa, float>{a + k, a_stride,           slice,    0,
                                         count, c + panel * kPanel, c_stride, add || k > 0}
                    .run(rows, 1);
            }
        }
    }

    static V fetch(const float* from) { return load<V>(from); }
    static V fetch(const Half* from) { return Isa::load(from); }
    static V fetch(const int8_t* from) { return Isa::load(from); }

    template <int R, int P>
    VKNN_APART void tile(size_t row, size_t panel) const {
        constexpr int kLanes = Isa::kLanes;
        const float* left = a + row * a_stride;
        const T* right = b + panel * panel_stride;
        float* out = c + row * c_stride + panel * kPanel;

        V sums[R][P * (kPanel / kLanes)];
        start_tile(sums, out, c_stride, add);
        int k = 0;
        for (; Isa::kMultipliesByLane && k + kLanes <= depth; k += kLanes, left += kLanes) {
            V values[R];
            VKNN_UNROLL for (size_t r = 0; r < R; ++r) values[r] = load<V>(left + r * a_stride);
            VKNN_UNROLL for (int lane = 0; lane < kLanes; ++lane, right += kPanel) {
                add_column(sums, right, [&](size_t r) VKNN_INLINED { return values[r][lane]; });
            }
        }
        for (; k < depth; ++k, ++left, right += kPanel) {
            add_column(sums, right, [&](size_t r) VKNN_INLINED { return left[r * a_stride]; });
        }
        store_tile(sums, out, c_stride);
    }

    template <size_t R, size_t Vectors, class Left>
    VKNN_INLINED void add_column(V (&sums)[R][Vectors], const T* right, const Left& left) const {
        if constexpr (R < Isa::kFloatTile.rows || (sizeof(T) < 4 && Isa::kWidensHalvesOnce)) {
            VKNN_UNROLL for (size_t p = 0; p < Vectors * Isa::kLanes / kPanel; ++p) {
                prefetch_stream<Isa>(right + p * panel_stride);
            }
        }
        V weights[Vectors];
        VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
            weights[v] = fetch(right + lane_offset<Isa>(v, panel_stride, 1));
        }
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
            const V value = broadcast<V>(left(r));
            VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
                sums[r][v] = Isa::multiply_add(value, weights[v], sums[r][v]);
            }
        }
    }
};

// The exact sums of one block: rows of quantised activations times panels of weights of `Bits`.
// `Depth` is the block's size, or 0 for any: short blocks are quicker when they are unrolled.
template <class Isa, class Dot, int Bits, int Depth = 0>
struct IntTile {
    using Ints = typename Isa::Ints;
    static constexpr size_t kOctetBytes = size_t{kPanel} * Bits;  // 8 columns of a panel

    const int8_t* left;
    const int32_t* starts;  // of each row
    size_t depth;
    const int8_t* right;
    size_t panel_stride;

    // Calls use(row, vector, sums) for R rows and P panels.
    template <size_t R, size_t P, class Use>
    VKNN_INLINED void sum(const Use& use) const {
        constexpr size_t kVectors = P * (kPanel / Isa::kLanes);
        if constexpr (kPairsRows<Isa> && R > 1) {
            static_assert(Bits == 8 && P == 1);
            VKNN_UNROLL for (size_t first = 0; first < kVectors; first += 2) {
                Isa::template dot_pairs<R>(left, right + first * Isa::kLanes * 4, depth, *starts,
                                           [&](size_t r, size_t v, Ints sums)
                                               VKNN_INLINED { use(r, first + v, sums); });
            }
        } else {
            Ints sums[R][kVectors];
            add_block(sums);
            VKNN_UNROLL for (size_t v = 0; v < kVectors; ++v) {
                VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
                    use(r, v, Dot::finish(sums[r][v], starts[r]));
                }
            }
        }
    }

    template <size_t R, size_t Vectors>
    VKNN_INLINED void add_block(Ints (&sums)[R][Vectors]) const {
        VKNN_UNROLL for (size_t r = 0; r < R; ++r) {
            VKNN_UNROLL for (Ints& sum : sums[r]) sum = Dot::start(starts[r]);
        }
        const int8_t* a = left;
        const int8_t* b = right;
        const auto add_octet = [&]() VKNN_INLINED {
            if constexpr (R == 1) {
                VKNN_UNROLL for (size_t line = 0; line < Vectors * Isa::kLanes / kPanel * Bits / 4;
                                 ++line) {
                    prefetch_stream<Isa>(b + line / (Bits / 4) * panel_stride +
                                         line % (Bits / 4) * 64);
                }
            }
            add_quad<0>(sums, a, b);
            add_quad<1>(sums, a, b);
            a += kPairsRows<Isa> ? 16 : 8;
            b += kOctetBytes;
        };
        if constexpr (Depth > 0) {
            VKNN_UNROLL for (int k = 0; k < Depth; k += 8) add_octet();
        } else {
            const int8_t* end = right + depth / 8 * kOctetBytes;
            do {
                add_octet();
            } while (b != end);
        }
    }

    template <int Quad, size_t R, size_t Vectors>
    VKNN_INLINED void add_quad(Ints (&sums)[R][Vectors], const int8_t* a, const int8_t* b) const {
        typename Dot::Quads quads[Vectors];
        VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
            quads[v] = Dot::template load<Quad>(b + lane_offset<Isa>(v, panel_stride, 4));
            if constexpr (R == 1) sums[0][v] = Dot::template dot<Quad>(sums[0][v], quads[v], a);
        }
        VKNN_UNROLL for (size_t r = 0; R > 1 && r < R; ++r) {
            VKNN_UNROLL for (size_t v = 0; v < Vectors; ++v) {
                sums[r][v] = Dot::template dot<Quad>(sums[r][v], quads[v], a + r * depth);
            }
        }
    }
};

// The epilogue would wait for each line: the tower's outputs outgrow the caches, and the decoder's
// may be in another core's.
VKNN_INLINED static inline void prefetch_outputs(const LinearJob& job, const LinearTask& part) {
    const size_t per_panel = job.epilogue == Epilogue::swiglu ? kPanel / 2 : kPanel;
    for (size_t r = part.row; r < part.row + part.rows; ++r) {
        for (int p = 0; p < part.panels; ++p) {
            prefetch_far(job.out + r * job.out_width + (part.panel + p * part.spacing) * per_panel);
        }
    }
}

// c = a * b for quantised activations and q8 weights, in blocks so long that scaling them costs
// little. Sums are exact integers within a block, so every instruction set computes the same thing.
template <class Isa, bool Unsigned>
struct IntProduct {
    using V = typename Isa::Floats;
    using Ints = typename Isa::Ints;
    using Dot = typename DotOf<Isa, 8, Unsigned>::Type;

    const LinearJob& job;
    LinearTask task;
    float* c;  // in rows of kTaskCols

    static constexpr int shorter(int rows) { return rows / 2; }

    void run() const {
        if constexpr (kPairsRows<Isa>) {
            if (Isa::multiply_zipped(job, task, c)) return;
        }
        cover<Isa::kIntTile.rows, Isa::kIntTile.panels, Isa::kRowPanels>(*this, 0, task.rows,
                                                                         task.panels);
    }

    template <int R, int P>
    VKNN_APART void tile(size_t row, size_t panel) const {
        const Quantised& a = job.quantised;
        const Matrix& b = job.weights;
        const size_t size = a.block;
        const size_t first = task.panel + panel * task.spacing;
        const size_t stride = values_per_panel(b) * task.spacing;
        const size_t scale_stride = scales_per_panel(b) * task.spacing;
        const size_t sum_stride = kPanel * task.spacing;
        const auto* values = static_cast<const int8_t*>(b.values) + first * values_per_panel(b);
        const float* row_sums = Unsigned ? b.sums + first * kPanel : nullptr;
        float* out = c + row * kTaskCols + panel * kPanel;
        prefetch_outputs(job, {task.row + row, R, first, P, task.spacing});
        for (size_t k = 0, at = task.row + row; k < a.depth + size_t{0}; k += size, at += a.rows) {
            const Half* scales = b.scales + first * scales_per_panel(b) + k / b.group * kPanel;
            const float* left_scales = a.scales + at;
            const IntTile<Isa, Dot, 8> block = {activation_at<Isa>(a.values, size, at, 0),
                                                a.starts + at, size, values + k * kPanel, stride};
            V widened[P * (kPanel / Isa::kLanes)];
            block.template sum<R, P>([&](size_t r, size_t v, Ints sums) VKNN_INLINED {
                const V offset =
                    Unsigned ? 128.0F * load<V>(row_sums + lane_offset<Isa>(v, sum_stride, 1))
                             : V{};
                const V exact = __builtin_convertvector(sums, V) - offset;
                if (r == 0) widened[v] = Isa::load(scales + lane_offset<Isa>(v, scale_stride, 1));
                const V scale = widened[v] * left_scales[r];
                float* total = out + r * kTaskCols + v * Isa::kLanes;
                const bool is_first = Unsigned || k == 0;
                store(is_first ? exact * scale : Isa::multiply_add(exact, scale, load<V>(total)),
                      total);
            });
        }
    }
};

}  // namespace vknn::cpu
