#include "model/gguf.h"

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/parse.h"

namespace vknn {
namespace {

enum class ValueType : uint8_t {
    u8,
    i8,
    u16,
    i16,
    u32,
    i32,
    f32,
    boolean,
    string,
    array,
    u64,
    i64,
    f64
};

[[noreturn]] void truncated() {
    throw Error(Fault::model, "it is truncated; copy or convert it again");
}

class Cursor {
public:
    explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

    size_t position() const { return position_; }

    std::string_view take(uint64_t size) {
        if (size > bytes_.size() - position_) truncated();
        position_ += size;
        return bytes_.substr(position_ - size, size);
    }

    template <class T>
    T number() {
        T value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

    std::string_view string() { return take(number<uint64_t>()); }

    ValueType type() {
        const auto code = number<uint32_t>();
        if (code > static_cast<uint32_t>(ValueType::f64)) {
            throw Error(Fault::model, "its metadata has the unknown type ", code);
        }
        return static_cast<ValueType>(code);
    }

private:
    std::string_view bytes_;
    size_t position_ = 0;
};

MetadataValue read_scalar(Cursor& in, ValueType type) {
    switch (type) {
        case ValueType::boolean:
        case ValueType::u8: return int64_t{in.number<uint8_t>()};
        case ValueType::i8: return int64_t{in.number<int8_t>()};
        case ValueType::u16: return int64_t{in.number<uint16_t>()};
        case ValueType::i16: return int64_t{in.number<int16_t>()};
        case ValueType::u32: return int64_t{in.number<uint32_t>()};
        case ValueType::i32: return int64_t{in.number<int32_t>()};
        case ValueType::u64:
        case ValueType::i64: return in.number<int64_t>();
        case ValueType::f32: return double{in.number<float>()};
        case ValueType::f64: return in.number<double>();
        case ValueType::string: return in.string();
        case ValueType::array: break;
    }
    throw Error(Fault::model, "its metadata has nested arrays");
}

MetadataValue read_value(Cursor& in) {
    const ValueType type = in.type();
    if (type != ValueType::array) return read_scalar(in, type);
    const ValueType item_type = in.type();
    const auto count = in.number<uint64_t>();
    std::vector<int64_t> integers;
    for (uint64_t i = 0; i < count; ++i) {
        const MetadataValue item = read_scalar(in, item_type);
        if (const auto* integer = std::get_if<int64_t>(&item)) integers.push_back(*integer);
    }
    if (integers.size() != count) return std::monostate();
    return integers;
}

struct TensorEntry {
    std::string_view name;
    std::vector<int64_t> shape;
    uint32_t type = 0;
    uint64_t offset = 0;
};

TensorEntry read_entry(Cursor& in) {
    TensorEntry entry;
    entry.name = in.string();
    const auto rank = in.number<uint32_t>();
    if (rank > 4) throw Error(Fault::model, "tensor ", excerpt(entry.name), " has rank ", rank);
    entry.shape.resize(rank);
    for (uint32_t i = rank; i-- > 0;) entry.shape[i] = in.number<int64_t>();
    entry.type = in.number<uint32_t>();
    entry.offset = in.number<uint64_t>();
    return entry;
}

// Zero for a type that our files don't use.
uint64_t element_size(uint32_t type) {
    switch (type) {
        case static_cast<uint32_t>(TensorType::i32):
        case static_cast<uint32_t>(TensorType::f32): return 4;
        case static_cast<uint32_t>(TensorType::f16): return 2;
        case static_cast<uint32_t>(TensorType::i8): return 1;
        default: return 0;
    }
}

TensorView locate(TensorEntry entry, std::string_view data) {
    uint64_t size = element_size(entry.type);
    if (entry.offset % size != 0) {
        throw Error(Fault::model, "tensor ", excerpt(entry.name), " is misaligned");
    }
    for (const int64_t extent : entry.shape) {
        if (extent <= 0) throw Error(Fault::model, "tensor ", excerpt(entry.name), " is empty");
        if (static_cast<uint64_t>(extent) > data.size() / size) truncated();
        size *= extent;
    }
    if (size > data.size() || entry.offset > data.size() - size) truncated();
    return {static_cast<TensorType>(entry.type), std::move(entry.shape), &data[entry.offset]};
}

size_t alignment(const Gguf& gguf) {
    const auto found = gguf.metadata.find("general.alignment");
    if (found == gguf.metadata.end()) return 32;
    const auto* value = std::get_if<int64_t>(&found->second);
    if (!value || *value <= 0 || *value > (1 << 20) || *value % 8 != 0) {
        throw Error(Fault::model, "its alignment is invalid");
    }
    return *value;
}

}  // namespace

Gguf parse_gguf(std::string_view bytes) {
    if (bytes.substr(0, 4) != "GGUF") {
        throw Error(Fault::model, "it is not a model file; make one with `vlmhost convert`");
    }
    Cursor in(bytes);
    in.take(4);
    if (const auto version = in.number<uint32_t>(); version != 3) {
        throw Error(Fault::model, "it is GGUF version ", version, ", and only 3 is supported");
    }
    const auto tensor_count = in.number<uint64_t>();
    const auto value_count = in.number<uint64_t>();

    // No memory is reserved from a count, so a false count only hits the end of the file.
    Gguf gguf;
    for (uint64_t i = 0; i < value_count; ++i) {
        const std::string_view key = in.string();
        gguf.metadata[key] = read_value(in);
    }
    std::vector<TensorEntry> entries;
    while (entries.size() < tensor_count) entries.push_back(read_entry(in));

    const size_t start = round_up(in.position(), alignment(gguf));
    for (TensorEntry& entry : entries) {
        if (element_size(entry.type) == 0) continue;  // reported as missing, if it is needed
        if (start > bytes.size()) truncated();
        const std::string_view name = entry.name;
        gguf.tensors[name] = locate(std::move(entry), bytes.substr(start));
    }
    return gguf;
}

}  // namespace vknn
