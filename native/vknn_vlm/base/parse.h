// Strict parsing of the words and numbers in flags and commands.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vknn {

// Each takes the whole of `text`, or throws an Error that names `what` and the range.
uint64_t parse_whole(std::string_view what, std::string_view text, uint64_t low, uint64_t high);
int parse_int(std::string_view what, std::string_view text, int low = 0, int high = INT32_MAX);
float parse_real(std::string_view what, std::string_view text, int low, int high);

// The parts of `text` between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// With its control characters replaced: safe to put in a message.
std::string printable(std::string_view text);

// The start of `text`, quoted, with anything unprintable replaced: safe to put in a message.
std::string excerpt(std::string_view text);

}  // namespace vknn
