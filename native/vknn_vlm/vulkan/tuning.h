// The choices among the linear kernels. Which is fastest on a GPU can only be measured.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/parse.h"

namespace vknn::vulkan {

// fp16 and int8 need optional features. They serve the vision tower's matrices at low precision.
enum class Arithmetic : uint8_t { fp32, fp16, int8 };

struct Tuning {
    const char* name;
    Arithmetic arithmetic;
    bool wide;  // a workgroup's invocations all share their rows, instead of forming a square
    bool wide_row = wide;  // with one row, each takes all of it, instead of turns at its columns
};

constexpr std::array<Tuning, 6> kTunings = {{
    {"fp32", Arithmetic::fp32, false},
    {"fp32-wide", Arithmetic::fp32, true},
    {"fp16", Arithmetic::fp16, false},
    {"fp16-wide", Arithmetic::fp16, true},
    {"int8", Arithmetic::int8, false},
    {"int8-wide", Arithmetic::int8, true},
}};

inline Tuning tuning_named(std::string_view name) {
    std::string names;
    for (const Tuning& tuning : kTunings) {
        if (name == tuning.name) return tuning;
        names += concat(" ", tuning.name);
    }
    throw Error(Fault::usage, "there are no GPU kernels ", excerpt(name), ", only:", names);
}

}  // namespace vknn::vulkan
