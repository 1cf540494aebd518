#include "engine/drafter.h"

#include <utility>

#include "engine/row_cost.h"

namespace vknn {
namespace {

constexpr HitModel::Priors kPredictionPriors = {0.6F, 0.75F, 0.8F, 0.85F, 0.9F, 0.92F, 0.95F};
constexpr HitModel::Priors kContextPriors = {0.2F, 0.35F, 0.45F, 0.55F, 0.65F, 0.75F, 0.85F};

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
    : prediction_{Alignment(std::move(prediction)), HitModel(kPredictionPriors)},
      context_{Alignment(text_of(prompt)), HitModel(kContextPriors)} {}

void Drafter::add(int token) {
    prediction_.add(token);
    context_.add(token);
    context_.alignment.extend_text(token);
}

// The length that gives the most tokens for the time, with the pass's fixed cost shared out.
std::vector<int> Drafter::draft(int limit, int neighbours, float row_cost) const {
    const Source& source = prediction_.chance(0) >= context_.chance(0) ? prediction_ : context_;
    const auto others = static_cast<float>(neighbours);
    float cost = (1 + row_cost * others) / (1 + others);
    float best_rate = 1 / cost;
    if (neighbours == 0) cost += RowCost::kBatching;

    std::vector<int> draft;
    float tokens = 1;
    float reached = 1;
    for (int length = 1; length <= limit && reached > 0; ++length) {
        reached *= source.chance(length - 1);
        tokens += reached;
        cost += row_cost;
        if (tokens / cost <= best_rate) continue;
        best_rate = tokens / cost;
        draft.resize(length);
    }
    int offset = 0;
    for (int& token : draft) token = source.alignment.ahead(offset++);
    return draft;
}

void Drafter::Source::add(int token) {
    const Guess made = guess(0);
    if (made.token != kGap) hits.learn(made, made.token == token);
    alignment.advance(token);
    misses = alignment.run() > 0 ? 0 : misses + 1;
}

Guess Drafter::Source::guess(int offset) const {
    return {alignment.ahead(offset), alignment.ahead(offset - 1), alignment.run() + offset, misses};
}

float Drafter::Source::chance(int offset) const {
    return alignment.ahead(offset) == kGap ? 0 : hits.chance(guess(offset));
}

}  // namespace vknn
