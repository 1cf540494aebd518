#include "base/streams.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace vknn {

bool Input::line(std::string& text) {
    text.clear();
    while (fill()) {
        const size_t newline = pending_.find('\n');
        if (text.size() <= kMaxLine) text += pending_.substr(0, newline);
        if (newline != std::string_view::npos) {
            pending_.remove_prefix(newline + 1);
            return true;
        }
        pending_ = {};
    }
    return !text.empty();
}

bool Input::bytes(void* to, size_t count) {
    for (size_t done = 0; done < count;) {
        if (!fill()) return false;
        const size_t part = std::min(count - done, pending_.size());
        if (to) std::memcpy(static_cast<char*>(to) + done, pending_.data(), part);
        pending_.remove_prefix(part);
        done += part;
    }
    return true;
}

std::string Input::rest(size_t limit) {
    std::string all;
    while (all.size() < limit && fill()) all += std::exchange(pending_, {});
    return all;
}

bool Input::fill() {
    if (pending_.empty()) pending_ = {buffer_.data(), read_some(buffer_.data(), buffer_.size())};
    return !pending_.empty();
}

}  // namespace vknn
