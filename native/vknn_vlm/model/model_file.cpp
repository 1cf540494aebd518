#include "model/model_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse.h"
#include "model/features.h"

namespace vknn {
namespace {

constexpr int kFormatVersion = 2;

// A group's int8 products are summed in an int32, on some CPUs with weights offset by 128.
constexpr int64_t kMaxGroup = 1 << 15;

int checked(const std::string& key, int64_t value, int low, int high) {
    if (value < low || value > high) {
        throw Error(Fault::model, key, " is ", value, ", outside ", low, " to ", high);
    }
    return static_cast<int>(value);
}

[[noreturn]] void misshapen(const std::string& name) {
    throw Error(Fault::model, "tensor ", name, " has the wrong type or shape; convert it again");
}

}  // namespace

template <class T>
const T& ModelFile::value(const std::string& key) const {
    const auto found = gguf_.metadata.find(key);
    const T* value = found == gguf_.metadata.end() ? nullptr : std::get_if<T>(&found->second);
    if (!value) throw Error(Fault::model, key, " is missing or has the wrong type");
    return *value;
}

ModelFile::ModelFile(std::string_view bytes) : gguf_(parse_gguf(bytes)) {
    if (!has_value("vknn.format_version")) {
        throw Error(Fault::model,
                    "it is another program's GGUF file; make one with `vlmhost convert`");
    }
    // Before the version, because a feature's name tells the user more than a number.
    if (has_value("vknn.required_features")) {
        require_features(value<std::string_view>("vknn.required_features"));
    }
    if (const int version = integer("vknn.format_version", 1, INT32_MAX);
        version > kFormatVersion) {
        throw Error(Fault::model, "it has format version ", version, "; upgrade vlmhost");
    }
}

int ModelFile::integer(const std::string& key, int low, int high, int multiple_of) const {
    const int number = checked(key, value<int64_t>(key), low, high);
    if (number % multiple_of != 0) {
        throw Error(Fault::model, key, " is ", number, ", not a multiple of ", multiple_of);
    }
    return number;
}

std::vector<int> ModelFile::integers(const std::string& key, int low, int high) const {
    std::vector<int> numbers;
    for (const int64_t number : value<std::vector<int64_t>>(key)) {
        numbers.push_back(checked(key, number, low, high));
    }
    return numbers;
}

float ModelFile::positive(const std::string& key) const {
    const double number = value<double>(key);
    if (number > 0 && number < 1e30) return static_cast<float>(number);
    throw Error(Fault::model, key, " is not a positive number");
}

std::string_view ModelFile::text(const std::string& key) const {
    return value<std::string_view>(key);
}

int ModelFile::choice(const std::string& key, const std::vector<std::string_view>& names) const {
    const std::string_view name = value<std::string_view>(key);
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
        throw Error(Fault::model, key, " ", excerpt(name), " is not supported");
    }
    return static_cast<int>(found - names.begin());
}

const TensorView& ModelFile::tensor(const std::string& name) const {
    const auto found = gguf_.tensors.find(name);
    if (found == gguf_.tensors.end()) throw Error(Fault::model, "tensor ", name, " is missing");
    return found->second;
}

const void* ModelFile::data(const std::string& name, TensorType type,
                            const std::vector<int64_t>& shape) const {
    const TensorView& found = tensor(name);
    if (found.type != type || found.shape != shape) misshapen(name);
    return found.data;
}

const float* ModelFile::floats(const std::string& name, const std::vector<int64_t>& shape) const {
    return static_cast<const float*>(data(name, TensorType::f32, shape));
}

std::string_view ModelFile::bytes(const std::string& name) const {
    const TensorView& found = tensor(name);
    if (found.type != TensorType::i8 || found.shape.size() != 1) misshapen(name);
    return {static_cast<const char*>(found.data), static_cast<size_t>(found.shape[0])};
}

std::pair<const int32_t*, size_t> ModelFile::integer_rows(const std::string& name,
                                                          int64_t width) const {
    if (!has_tensor(name)) return {nullptr, 0};
    const std::vector<int64_t>& shape = tensor(name).shape;
    const int64_t rows = shape.empty() ? 0 : shape[0];
    return {static_cast<const int32_t*>(data(name, TensorType::i32, {rows, width})), rows};
}

int64_t ModelFile::panels(const std::string& name) const {
    const std::vector<int64_t>& shape = tensor(name + ".scales").shape;
    return shape.empty() ? 0 : shape[0];
}

Matrix ModelFile::matrix(const std::string& name, int rows, int cols) const {
    const bool nibbles = has_tensor(name + ".nibbles");
    const std::string weight = name + (nibbles ? ".nibbles" : ".weight");
    const std::string scales = name + ".scales";
    const int panels = ceil_div(rows, kPanel);
    if (tensor(weight).type == TensorType::f16) {
        const void* values = data(weight, TensorType::f16, {panels, cols, kPanel});
        return {WeightType::f16, rows, cols, cols, cols, values, nullptr};
    }

    // The padding and the group size are the converter's choice, and show in the two shapes.
    if (tensor(weight).shape.size() != 4 || tensor(scales).shape.size() != 3) misshapen(weight);
    const int64_t words = tensor(weight).shape[1];
    const int64_t padded = words * (nibbles ? 8 : 4);
    const int64_t groups = tensor(scales).shape[1];
    const int64_t group = padded / groups;
    if (group == 0 || padded % groups != 0 || group % kMinGroup != 0 ||
        group > (nibbles ? kMinGroup : kMaxGroup) || padded < cols || padded - cols >= group) {
        misshapen(weight);
    }
    return {nibbles ? WeightType::q4 : WeightType::q8,
            rows,
            cols,
            static_cast<int>(padded),
            static_cast<int>(group),
            data(weight, TensorType::i8, {panels, words, kPanel, 4}),
            static_cast<const Half*>(data(scales, TensorType::f16, {panels, groups, kPanel})),
            !nibbles && groups == 1 && has_tensor(name + ".sums")
                ? floats(name + ".sums", {panels, 1, kPanel})
                : nullptr};
}

}  // namespace vknn
