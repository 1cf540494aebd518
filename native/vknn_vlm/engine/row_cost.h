// What one more row adds to a decoding pass. That differs widely between CPUs, so it is measured.
#pragma once

#include <algorithm>

namespace vknn {

// Both costs are in passes of one row.
class RowCost {
public:
    // Of having several rows at all, which loses the GEMV and the shortcut past the output matrix.
    static constexpr float kBatching = 0.15F;

    void add_pass(int rows, double ms) {
        if (rows == 1) {
            // A pass during which the thread was descheduled counts as only a little slower.
            single_ms_ += single_ms_ > 0 ? 0.2 * (std::min(ms, 1.5 * single_ms_) - single_ms_) : ms;
        } else if (single_ms_ > 0) {
            extra_rows_ = kMemory * extra_rows_ + (rows - 1);
            extra_cost_ = kMemory * extra_cost_ + (ms / single_ms_ - 1 - kBatching);
        }
    }

    // It is bounded, so that sure drafts are always tried, and go on measuring it.
    float per_row() const {
        return std::clamp(static_cast<float>(extra_cost_ / extra_rows_), 0.05F, 0.5F);
    }

private:
    static constexpr double kMemory = 0.95;

    double single_ms_ = 0;
    double extra_rows_ = 10;
    double extra_cost_ = 2;
};

}  // namespace vknn
