#include "engine/drafter.h"

#include <algorithm>
#include <utility>

namespace vknn {
namespace {

// In passes of one row. Any draft also loses the GEMV, and the shortcut past the output matrix.
constexpr float kRowCost = 0.1F;
constexpr float kDraftCost = 0.2F;

constexpr float kMissPrior = 0.1F;
constexpr float kPriorTries = 6;
constexpr float kMemory = 0.99F;  // of earlier tries, at each new one

std::vector<int> text_of(const Tokens& prompt) {
    std::vector<int> text;
    for (const Token& token : prompt) {
        const int id = token.image ? kGap : token.id;
        if (id != kGap || text.empty() || text.back() != kGap) text.push_back(id);
    }
    return text;
}

}  // namespace

Drafter::Drafter(const Tokens& prompt, std::vector<int> prediction)
    : prediction_(std::move(prediction), {0.6F, 0.75F, 0.8F, 0.85F, 0.9F, 0.92F, 0.95F}),
      context_(text_of(prompt), {0.2F, 0.35F, 0.45F, 0.55F, 0.65F, 0.75F, 0.85F}) {}

void Drafter::add(int token) {
    prediction_.add(token);
    context_.add(token);
    context_.alignment.extend_text(token);
}

// The length that gives the most tokens for the time, with the pass's fixed cost shared out.
std::vector<int> Drafter::draft(int limit, int neighbours) const {
    const Source& source = prediction_.chance(0) >= context_.chance(0) ? prediction_ : context_;
    const auto others = static_cast<float>(neighbours);
    float cost = (1 + kRowCost * others) / (1 + others);
    float best_rate = 1 / cost;
    if (neighbours == 0) cost += kDraftCost;

    std::vector<int> draft;
    float tokens = 1;
    float reached = 1;
    for (int length = 1; length <= limit && reached > 0; ++length) {
        reached *= source.chance(length - 1);
        tokens += reached;
        cost += kRowCost;
        if (tokens / cost <= best_rate) continue;
        best_rate = tokens / cost;
        draft.resize(length);
    }
    for (size_t i = 0; i < draft.size(); ++i) draft[i] = source.alignment.ahead(i);
    return draft;
}

Drafter::Source::Source(std::vector<int> text, const RunPriors& priors)
    : alignment(std::move(text)) {
    tries_.fill(kPriorTries);
    for (int i = 0; i < kMissKinds + kRunKinds; ++i)
        hits_[i] = kPriorTries * (i < kMissKinds ? kMissPrior : priors[i - kMissKinds]);
}

void Drafter::Source::add(int token) {
    const int guess = alignment.ahead(0);
    if (guess != kGap) {
        const int at = kind(0);
        hits_[at] = hits_[at] * kMemory + (guess == token ? 1.0F : 0.0F);
        tries_[at] = tries_[at] * kMemory + 1;
    }
    alignment.advance(token);
    misses_ = guess == token || alignment.run() > 0 ? 0 : misses_ + 1;
}

float Drafter::Source::chance(int offset) const {
    return alignment.ahead(offset) == kGap ? 0 : hits_[kind(offset)] / tries_[kind(offset)];
}

int Drafter::Source::kind(int offset) const {
    constexpr std::array<int, kRunKinds> kShortestRuns = {1, 2, 3, 4, 6, 9, 16};
    const int run = alignment.run() + offset;
    if (run == 0) return std::min(misses_, kMissKinds - 1);
    const auto reached = [run](int shortest) { return shortest <= run; };
    return kMissKinds - 1 +
           static_cast<int>(std::count_if(kShortestRuns.begin(), kShortestRuns.end(), reached));
}

}  // namespace vknn
