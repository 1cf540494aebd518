// What the CPU backend asks of an instruction set. Each call is one thread's task.
//
// The kernels are written once, as the templates under kernels/, and each instruction set's file
// supplies their primitives and is compiled with its own flags. Such a file must not call inline
// functions with external linkage, std::min included: the linker keeps one copy of each, and it
// could be the copy that the CPU at hand cannot run.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/matrix.h"
#include "backend/operations.h"

namespace vknn::cpu {

// The most that one task covers. Every instruction set's tile height divides kTaskRows.
constexpr int kTaskRows = 48;
constexpr int kTaskPanels = 4;
constexpr size_t kTaskCols = size_t{kTaskPanels} * kPanel;

// Attention takes this many keys at a time. With heads of 64, their scores and their keys or values
// fit a 64 KiB L1 cache together.
constexpr int kKeyTile = 128;

// The widest head that attention in 8 bits takes. Wider ones also get half as many queries in a
// task, so that a kernel's buffers fit the 128 KiB of stack that musl gives a thread.
constexpr int kNarrowHeadSize = 128;

// Activations quantised to 8 bits, in blocks that each have a scale. The same block of all rows
// lies together, which is the order in which GEMM reads them.
struct Quantised {
    int8_t* values;   // [depth / block][rows][block], in the order of activation_at
    float* scales;    // [depth / block][rows]
    int32_t* starts;  // what each block's integer sums start from; the same shape
    int depth;        // the weights' padded columns
    int block;        // divides the weights' group; 0 if the activations stay fp32
    int rows;         // even, since some instruction sets keep rows in pairs
};

struct LinearJob {
    Matrix weights;
    const float* bias;  // padded to whole panels, or null
    Epilogue epilogue;
    const float* in;  // unless it is quantised
    Quantised quantised;
    float* out;
    int out_width;
};

// Up to kTaskRows rows, times up to kTaskPanels panels that lie `spacing` panels apart.
struct LinearTask {
    size_t row;
    int rows;
    size_t panel;
    int panels;
    size_t spacing;
};

// Up to kTaskRows queries that attend to the same head, and where their results go. See
// kNarrowHeadSize too.
struct QueryBlock {
    const float* queries;
    size_t query_stride;
    float* out;
    size_t out_stride;
    int rows;
    const float* rotated = nullptr;  // [rows][size]: the queries for the keys in 8 bits, if any
};

// Some slots of one head's KV cache, laid out in panels like f16 weights, so that attention is two
// calls of the same GEMM kernel.
struct KvPanels {
    size_t capacity;
    void* keys;         // [capacity / 16][size][16]
    void* values;       // [ceil(size / 16)][capacity][16]
    float* key_scales;  // one for each slot, if they are in 8 bits
    float* value_scales;
};

struct AttentionJob {
    int size;
    bool half;
    KvPanels floats;  // the first slots, in f16 or fp32; whole tiles, if more follow
    KvPanels bytes;   // any further slots, in 8 bits
    int begin;        // query r sees the keys from begin + r * step, which may be negative,
    int end;          // up to end + r * step
    int step;
};

// One head's keys and values in 8 bits, with the size padded to whole panels and the count to whole
// tiles. Both are laid out like Quantised. The keys have a row for each key. The values are a
// matrix for each tile of keys, with a column for each key.
struct Int8Head {
    int count;
    int size;
    int8_t* keys;
    float* key_scales;
    int32_t* key_starts;
    int8_t* values;
    float* value_scales;
    float* value_mean;
};

// Some columns of Backend::causal_conv's operands, whose rows are all `stride` apart.
struct ConvJob {
    float* x;
    const float* taps;
    float* history;
    size_t stride;
    int rows;
    int columns;
};

// One value head of Backend::delta_rule, with its gates already computed.
struct DeltaJob {
    const float* queries;
    const float* keys;
    const float* values;
    size_t qkv_stride;
    const float* betas;
    const float* alphas;
    size_t gate_stride;
    float* out;
    size_t out_stride;
    float* memory;
    int key_size;
    int value_size;
    int rows;
};

// They belong together, since the first lays out the activations as the second reads them.
struct LinearKernels {
    void (*quantise)(const LinearJob& job, const float* in, size_t row);
    void (*multiply)(const LinearJob& job, const LinearTask& task);
};

struct Kernels {
    const char* name;
    void (*norm)(const Norm& norm, int width, const float* in, float* out);
    LinearKernels linear;
    // Writes one head's key and value to a slot of the cache.
    void (*cache_write)(const AttentionJob& job, size_t slot, const float* key, const float* value);
    void (*attention)(const AttentionJob& job, const QueryBlock& block);
    // The two halves of `attention`, for a caller that shares the tiles of keys among threads. A
    // query's partial result is its weighted sum of values, padded to whole panels, and then one
    // more panel that begins with its largest score and its sum of weights.
    void (*attention_tile)(const AttentionJob& job, const QueryBlock& block, int start,
                           float* partials);
    void (*attention_merge)(float* partials, size_t stride, int tiles, int size, float* out);
    void (*quantise_head)(const float* keys, const float* values, size_t stride,
                          const Int8Head& head);
    void (*attention_int8)(const Int8Head& head, const QueryBlock& block);
    void (*causal_conv)(const ConvJob& job);
    void (*delta_rule)(const DeltaJob& job);
    int (*argmax)(const float* values, int count);
    void (*read_peak)(const char* bytes, size_t size);
    double (*arithmetic_peak)(bool integers);
    // A rival of `linear` for quantised activations whose rows are padded to whole panels. It gives
    // the same bits.
    const LinearKernels* matrix_unit = nullptr;
};

extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kNeonKernels;
extern const Kernels kDotprodKernels;
extern const Kernels kI8mmKernels;
extern const LinearKernels* const kSme2Kernels;  // null if the compiler lacks SME2

}  // namespace vknn::cpu
