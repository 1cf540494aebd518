#include "base/parse.h"

#include <charconv>
#include <cstdlib>

#include "base/error.h"

namespace vknn {

uint64_t parse_whole(std::string_view what, std::string_view text, uint64_t low, uint64_t high) {
    uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value < low || value > high) {
        throw Error(Fault::request, what, " must be a whole number from ", low, " to ", high,
                    ", not ", excerpt(text));
    }
    return value;
}

int parse_int(std::string_view what, std::string_view text, int low, int high) {
    return static_cast<int>(parse_whole(what, text, low, high));
}

float parse_real(std::string_view what, std::string_view text, int low, int high) {
    const std::string copy(text);  // libc++ has no from_chars for floats
    char* stop = nullptr;
    const double value = std::strtod(copy.c_str(), &stop);
    const bool in_range = value >= low && value <= high;  // false for NaN
    if (copy.empty() || stop != copy.c_str() + copy.size() || !in_range) {
        throw Error(Fault::request, what, " must be a number from ", low, " to ", high, ", not ",
                    excerpt(text));
    }
    return static_cast<float>(value);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> words;
    for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
        const size_t end = text.find_first_of(separators, start);
        words.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return words;
}

std::string printable(std::string_view text) {
    std::string shown;
    for (const char c : text) shown += static_cast<unsigned char>(c) < ' ' || c == 0x7F ? '?' : c;
    return shown;
}

std::string excerpt(std::string_view text) {
    constexpr size_t kLength = 60;
    std::string shown = "'";
    for (const char c : text.substr(0, kLength)) shown += c >= ' ' && c <= '~' ? c : '?';
    return shown + (text.size() > kLength ? "...'" : "'");
}

}  // namespace vknn
