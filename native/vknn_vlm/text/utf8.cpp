#include "text/utf8.h"

#include <cstdint>

namespace vknn {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

struct Decoded {
    enum class State : uint8_t { whole, invalid, unfinished };

    State state;
    size_t size;  // if it is invalid, of the longest start that could have become a character
    char32_t value = kReplacement;
};

// By the Unicode Standard's table of well-formed sequences, which rules out overlong forms and
// surrogates at the second byte.
Decoded first_of(std::string_view bytes) {
    const auto lead = static_cast<uint8_t>(bytes[0]);
    if (lead < 0x80) return {Decoded::State::whole, 1, lead};
    if (lead < 0xC2 || lead > 0xF4) return {Decoded::State::invalid, 1};
    const size_t size = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    char32_t value = lead & (0x7F >> size);
    for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
        if (i == bytes.size()) return {Decoded::State::unfinished, i};
        const auto next = static_cast<uint8_t>(bytes[i]);
        if (next < low || next > high) return {Decoded::State::invalid, i};
        value = value << 6 | (next & 0x3F);
    }
    return {Decoded::State::whole, size, value};
}

}  // namespace

std::string to_utf8(TextView text) {
    std::string bytes;
    for (const char32_t each : text) {
        const char32_t value = each < kFirstSpecial ? each : kReplacement;
        const int more = value < 0x80 ? 0 : value < 0x800 ? 1 : value < 0x10000 ? 2 : 3;
        const unsigned marker = more == 0 ? 0 : 0xFF80U >> more;
        bytes += static_cast<char>(marker | value >> (6 * more));
        for (int i = more - 1; i >= 0; --i)
            bytes += static_cast<char>(0x80 | (value >> (6 * i) & 0x3F));
    }
    return bytes;
}

std::optional<Text> from_utf8(std::string_view bytes) {
    Text text;
    while (!bytes.empty()) {
        const Decoded first = first_of(bytes);
        if (first.state != Decoded::State::whole) return std::nullopt;
        text += first.value;
        bytes.remove_prefix(first.size);
    }
    return text;
}

Text Utf8Stream::push(std::string_view bytes) {
    held_ += bytes;
    Text text;
    while (!held_.empty()) {
        const Decoded first = first_of(held_);
        if (first.state == Decoded::State::unfinished) break;
        text += first.value;
        held_.erase(0, first.size);
    }
    return text;
}

}  // namespace vknn
