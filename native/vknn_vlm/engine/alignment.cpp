#include "engine/alignment.h"

#include <algorithm>
#include <utility>

namespace vknn {
namespace {

// The share of a place's score that is left after a token. One that matches then adds 1.
constexpr float kMatched = 0.85F;
constexpr float kInGap = 0.95F;
constexpr float kReplaced = 0.7F;
constexpr float kInserted = 0.65F;
constexpr float kSkipped = 0.75F;

constexpr float kLeastScore = 0.01F;  // less is dropped, or it would become a slow denormal
constexpr int kLongestRun = 255;

}  // namespace

Alignment::Alignment(std::vector<int> text) : text_(std::move(text)), places_(text_.size() + 1) {
    places_[0].score = 1;
}

void Alignment::advance(int token) {
    Place diagonal = std::exchange(places_[0], {places_[0].score * kInserted});
    float best_score = 0;
    for (size_t i = 1; i < places_.size(); ++i) {
        const int before = text_[i - 1];
        const float stayed = places_[i].score * (before == kGap ? kInGap : kInserted);
        const float skipped = places_[i - 1].score * (before == kGap ? 1 : kSkipped);
        Place place = {std::max({stayed, skipped, diagonal.score * kReplaced})};
        if (const float matched = diagonal.score * kMatched + 1;
            before == token && matched >= place.score) {
            place = {matched, static_cast<uint8_t>(std::min(diagonal.run + 1, kLongestRun))};
        }
        if (place.score < kLeastScore) place.score = 0;
        diagonal = std::exchange(places_[i], place);
        if (place.score > best_score && (i == text_.size() || text_[i] != kGap)) {
            best_score = place.score;
            best_ = i;
        }
    }
}

void Alignment::extend_text(int token) {
    text_.push_back(token);
    places_.emplace_back();
}

}  // namespace vknn
