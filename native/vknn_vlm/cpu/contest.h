#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace vknn::cpu {

// Finds the quicker of two ways to do the same work, by letting them take turns at the real thing.
class Contest {
public:
    bool is_first_next() const { return runs_ < kRuns ? runs_ % 2 == 0 : best_[0] < best_[1]; }

    // The time that the next one took.
    void add(double time) {
        if (runs_ == kRuns) return;
        double& best = best_[runs_++ % 2];
        best = std::min(best, time);
    }

private:
    static constexpr int kRuns = 12;  // a tile's layers; the best of six outlasts page faults

    int runs_ = 0;
    std::array<double, 2> best_ = {INFINITY, INFINITY};
};

}  // namespace vknn::cpu
