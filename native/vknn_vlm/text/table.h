// Rows of integers in the model file, sorted, so that nothing has to be built when it is opened.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "model/model_file.h"

namespace vknn {

// In a damaged file it may be unsorted. Searches then miss, but stay within it.
template <size_t Width>
class Table {
public:
    using Row = std::array<int32_t, Width>;

    // Empty if the file has no such tensor.
    Table(const ModelFile& file, const std::string& name) {
        const auto [values, rows] = file.integer_rows(name, Width);
        begin_ = reinterpret_cast<const Row*>(values);
        size_ = rows;
    }

    const Row* begin() const { return begin_; }
    const Row* end() const { return begin_ + size_; }
    size_t size() const { return size_; }
    const Row* at(size_t index) const { return index < size_ ? begin_ + index : nullptr; }

    // The first row of which `is_before` is false. Null if there is none.
    template <class IsBefore>
    const Row* first_not(const IsBefore& is_before) const {
        size_t low = 0;
        for (size_t high = size_; low < high;) {
            const size_t middle = (low + high) / 2;
            is_before(begin_[middle]) ? low = middle + 1 : high = middle;
        }
        return at(low);
    }

    // The row that begins with these values, or null.
    template <class... Values>
    const Row* find(Values... values) const {
        const std::array key = {static_cast<int32_t>(values)...};
        const Row* row = first_not([&](const Row& each) {
            return std::lexicographical_compare(each.begin(), each.begin() + key.size(),
                                                key.begin(), key.end());
        });
        return row && std::equal(key.begin(), key.end(), row->begin()) ? row : nullptr;
    }

private:
    const Row* begin_ = nullptr;
    size_t size_ = 0;
};

}  // namespace vknn
