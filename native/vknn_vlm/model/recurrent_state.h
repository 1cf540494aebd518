// A state that cannot be cut back, and the snapshots by which it goes back all the same.
#pragma once

#include <map>
#include <vector>

#include "backend/backend.h"
#include "model/state.h"

namespace vknn {

class RecurrentState : public LayerState {
public:
    // With the live state, Qwen3.5's take 7 times 20 MB.
    static constexpr size_t kMaxSnapshots = 6;

    RecurrentState(Backend& backend, int floats) : backend_(backend), values_(backend, 1, floats) {}

    // Calls `work` with the values, as one row, to take them from `length` tokens to `new_length`.
    // They are zeros at a length of 0.
    template <class Work>
    void advance(int length, int new_length, const Work& work) {
        length_ = kUnknown;  // and stays so if the work is cancelled
        if (length == 0) clear();
        work(values_.all());
        length_ = new_length;
    }

    // Keeps the values at their present length.
    void take_snapshot();
    // The same before a draft, in place of the snapshot that was taken before the last draft.
    void take_draft_snapshot();

    // For a caller that comes back within one forward pass, and so keeps the values itself.
    std::vector<float> values() const { return fetch(backend_, values_.all()); }
    void set_values(const std::vector<float>& values, int length);

    int restorable(int length) const override;
    void restore(int length) override;
    bool copy_from(const LayerState& other, int length, int new_length) override;

private:
    static constexpr int kUnknown = -1;

    void clear();

    Backend& backend_;
    Tensor values_;
    int length_ = 0;
    std::map<int, std::vector<float>> snapshots_;  // by length
    int draft_snapshot_ = kUnknown;                // the length of that one
};

}  // namespace vknn
