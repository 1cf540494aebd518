// KERNELS names the instruction set's table.
#include "case.h"
#include "cpu/kernels.h"

using namespace vknn;
using namespace vknn::cpu;

void run_linear(const char* weights, int rows) {
    const WeightType type = is(weights, "f16")  ? WeightType::f16
                            : is(weights, "q4") ? WeightType::q4
                                                : WeightType::q8;
    const int group = is(weights, "vision") ? kColumns : kMinGroup;
    const LinearJob job = {
        {type, kOutputs, kColumns, kColumns, group, zeros<char>(), zeros<Half>()},
        nullptr,
        Epilogue::store,
        zeros<float>(),
        {zeros<int8_t>(), zeros<float>(), zeros<int32_t>(), kColumns, group, round_up(rows, 2)},
        zeros<float>(),
        kOutputs};
    trace_mark();
    KERNELS.linear.multiply(job, {0, rows, 0, kOutputs / kPanel, 1});
    trace_mark();
}

void run_attention(const char* kind, int queries) {
    const QueryBlock block = {zeros<float>(), kHeadSize, zeros<float>(),
                              kHeadSize,      queries,   zeros<float>()};
    const KvPanels panels = {kKeys, zeros<Half>(), zeros<Half>(), zeros<float>(), zeros<float>()};
    const KvPanels floats = is(kind, "bytes") ? KvPanels{} : panels;
    const AttentionJob cache = {kHeadSize, true, floats, panels, 0, kKeys, 0};
    const Int8Head head = {kKeys,          kHeadSize,        zeros<int8_t>(),
                           zeros<float>(), zeros<int32_t>(), zeros<int8_t>(),
                           zeros<float>(), zeros<float>()};
    const bool vision = is(kind, "vision");
    trace_mark();
    vision ? KERNELS.attention_int8(head, block) : KERNELS.attention(cache, block);
    trace_mark();
}
