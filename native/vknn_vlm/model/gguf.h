// Reads a GGUF version 3 container from memory, trusting no count, offset or shape in it.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

namespace vknn {

// The element types that our files use, by their GGUF numbers.
enum class TensorType : uint8_t { f32 = 0, f16 = 1, i8 = 24, i32 = 26 };

struct TensorView {
    TensorType type;
    std::vector<int64_t> shape;  // outermost first
    const void* data;            // lies inside the file, and is aligned for its type
};

// Arrays of anything but integers are skipped, and read as monostate.
using MetadataValue =
    std::variant<std::monostate, int64_t, double, std::string_view, std::vector<int64_t>>;

// Points into the bytes that it was parsed from.
struct Gguf {
    std::map<std::string_view, MetadataValue> metadata;
    std::map<std::string_view, TensorView> tensors;
};

Gguf parse_gguf(std::string_view bytes);

}  // namespace vknn
