// Text as code points, and its UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace vknn {

using Text = std::u32string;
using TextView = std::u32string_view;

// In a prompt, this plus an id stands for a special token. No UTF-8 decodes to such a value, which
// is why users' text cannot become one.
constexpr char32_t kFirstSpecial = 0x110000;
inline char32_t special(int id) { return kFirstSpecial + id; }

std::string to_utf8(TextView text);

// Empty unless all of `bytes` is valid.
std::optional<Text> from_utf8(std::string_view bytes);

// Decodes bytes as they come. What is invalid becomes U+FFFD, in the places where Python puts it.
class Utf8Stream {
public:
    // The characters that are whole by now.
    Text push(std::string_view bytes);

private:
    std::string held_;
};

}  // namespace vknn
