#pragma once

#include "cpu/kernels/argmax.h"
#include "cpu/kernels/attention.h"
#include "cpu/kernels/attention_int8.h"
#include "cpu/kernels/causal_conv.h"
#include "cpu/kernels/delta_rule.h"
#include "cpu/kernels/linear.h"
#include "cpu/kernels/norm.h"
#include "cpu/kernels/peaks.h"

namespace vknn::cpu {

// `Isa`, which simd.h describes, must stand in an anonymous namespace.
template <class Isa>
static constexpr Kernels kernels_for(const char* name) noexcept {
    return {name,
            norm<Isa>,
            {quantise<Isa>, linear<Isa>},
            cache_write<Isa>,
            attention<Isa>,
            attention_tile<Isa>,
            attention_merge<Isa>,
            quantise_head<Isa>,
            attention_int8<Isa>,
            causal_conv<Isa>,
            delta_rule<Isa>,
            argmax<Isa>,
            read_peak<Isa>,
            arithmetic_peak<Isa>};
}

}  // namespace vknn::cpu
