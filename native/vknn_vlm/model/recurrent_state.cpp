#include "model/recurrent_state.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace vknn {

void RecurrentState::clear() {
    backend_.write(std::vector<float>(values_.all().size()).data(), values_.all());
}

void RecurrentState::take_snapshot() {
    if (length_ == draft_snapshot_) draft_snapshot_ = kUnknown;  // it is now to stay
    if (length_ <= 0 || snapshots_.count(length_) != 0) return;
    if (snapshots_.size() == kMaxSnapshots) {
        // The one that saves the least work goes: that which is nearest after another.
        const auto saved_tokens = [&](const auto& snapshot) {
            return snapshot.first - restorable(snapshot.first - 1);
        };
        snapshots_.erase(std::min_element(
            snapshots_.begin(), snapshots_.end(),
            [&](const auto& a, const auto& b) { return saved_tokens(a) < saved_tokens(b); }));
    }
    snapshots_.emplace(length_, values());
}

void RecurrentState::take_draft_snapshot() {
    if (snapshots_.count(length_) != 0) return;
    if (auto reused = snapshots_.extract(draft_snapshot_)) {
        reused.key() = length_;
        backend_.read(values_.all(), reused.mapped().data());
        snapshots_.insert(std::move(reused));
    } else {
        take_snapshot();
    }
    draft_snapshot_ = length_;
}

void RecurrentState::set_values(const std::vector<float>& values, int length) {
    backend_.write(values.data(), values_.all());
    length_ = length;
}

bool RecurrentState::copy_from(const LayerState& other, int /*length*/, int new_length) {
    const auto& from = static_cast<const RecurrentState&>(other);
    set_values(from.length_ == new_length ? from.values() : from.snapshots_.at(new_length),
               new_length);
    return true;
}

int RecurrentState::restorable(int length) const {
    if (length == length_) return length;
    const auto later = snapshots_.upper_bound(length);
    return later == snapshots_.begin() ? 0 : std::prev(later)->first;
}

void RecurrentState::restore(int length) {
    snapshots_.erase(snapshots_.upper_bound(length), snapshots_.end());
    if (std::exchange(length_, length) != length && length > 0) {
        backend_.write(snapshots_.at(length).data(), values_.all());
    }
}

}  // namespace vknn
