#include "engine/hit_model.h"

#include <algorithm>
#include <cmath>

namespace vknn {
namespace {

// Tuned on the DocTags of real pages.
constexpr float kMissPrior = 0.2F;
constexpr float kKindRate = 0.4F;
constexpr float kTokenRate = 1;

float logit(float chance) { return std::log(chance / (1 - chance)); }

float weight_of(const std::unordered_map<int, float>& weights, int token) {
    const auto found = weights.find(token);
    return found == weights.end() ? 0 : found->second;
}

}  // namespace

HitModel::HitModel(const Priors& priors) {
    by_kind_.fill(logit(kMissPrior));
    std::transform(priors.begin(), priors.end(), by_kind_.begin() + kMissKinds, logit);
}

float HitModel::chance(const Guess& guess) const {
    const float sum = by_kind_[kind_of(guess)] + weight_of(by_token_, guess.token) +
                      weight_of(by_before_, guess.before);
    return 1 / (1 + std::exp(-sum));
}

void HitModel::learn(const Guess& guess, bool was_right) {
    const float error = (was_right ? 1.0F : 0.0F) - chance(guess);
    by_kind_[kind_of(guess)] += kKindRate * error;
    by_token_[guess.token] += kTokenRate * error;
    by_before_[guess.before] += kTokenRate * error;
}

int HitModel::kind_of(const Guess& guess) {
    constexpr std::array<int, kRunKinds> kRuns = {1, 2, 3, 4, 6, 9, 16};
    if (guess.run == 0) return std::min(guess.misses, kMissKinds - 1);
    const auto reached = std::upper_bound(kRuns.begin(), kRuns.end(), guess.run) - kRuns.begin();
    return kMissKinds + static_cast<int>(reached) - 1;
}

}  // namespace vknn
