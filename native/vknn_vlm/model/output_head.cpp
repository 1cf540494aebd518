#include "model/output_head.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "model/loader.h"

namespace vknn {
namespace {

constexpr double kDraftCost = 4.5 / 8.5;  // of a pass over the matrix, by their bits a weight

std::vector<int> allowed_panels(const TokenMask& mask, int vocabulary) {
    std::vector<int> panels;
    for (int token = 0; token < vocabulary; ++token) {
        if (!allows(mask, token)) continue;
        panels.push_back(token / kPanel);
        token = (panels.back() + 1) * kPanel - 1;
    }
    return panels;
}

}  // namespace

OutputHead::OutputHead(Backend& backend, const ModelFile& file, const DecoderConfig& config)
    : backend_(backend), vocabulary_(config.vocabulary), logits_(backend, kMaxRows, vocabulary_) {
    const WeightLoader load(backend, file, config.stack);
    const Norm norm = load.norm("output_norm");
    const auto add_part = [&](const char* name, int first, int end) {
        parts_.push_back(
            {load.linear(name, end - first, config.stack.width, norm), first, end - first});
    };
    int split = vocabulary_;
    if (file.has_matrix("decoder.output_rest")) {
        split = static_cast<int>(std::min<int64_t>(file.panels("decoder.output") * kPanel, split));
        add_part("output_rest", split, vocabulary_);
    }
    add_part(file.has_matrix("decoder.output") ? "output" : "embedding", 0, split);
    // A GPU would need the draft in its memory, and a second submission for each token.
    if (HeadDraft::is_in(file) && parts_.size() == 1 && !backend.copies_weights())
        draft_.emplace(backend, file, config);
}

// The parts' results lie one after the other, so those of a single row are all its logits in order.
Rows OutputHead::logits_of(const Part& part, int rows) const {
    return {logits_.all().buffer, rows, part.tokens, static_cast<size_t>(part.first) * rows};
}

void OutputHead::project(Rows hidden) {
    for (const Part& part : parts_)
        backend_.linear(hidden, *part.weights, Epilogue::store, logits_of(part, hidden.count));
}

const std::vector<float>& OutputHead::logits(Rows hidden) {
    project(hidden);
    host_logits_.resize(static_cast<size_t>(hidden.count) * vocabulary_);
    if (hidden.count == 1 || parts_.size() == 1) {
        backend_.read(logits_.first(hidden.count), host_logits_.data());
    } else {
        for (const Part& part : parts_) {
            for (int row = 0; row < hidden.count; ++row) {
                backend_.read(logits_of(part, hidden.count).slice(row, row + 1),
                              &host_logits_[static_cast<size_t>(row) * vocabulary_ + part.first]);
            }
        }
    }
    const auto finite = [](float logit) { return std::isfinite(logit); };
    if (!std::all_of(host_logits_.begin(), host_logits_.end(), finite)) refuse_logits();
    return host_logits_;
}

std::vector<int> OutputHead::greedy_tokens(Rows hidden) {
    // Several rows share one pass over the matrix, so that its bytes no longer set the pace.
    if (hidden.count == 1) {
        if (const std::optional<int> token = greedy_by_draft(hidden, nullptr)) return {*token};
    }
    std::vector<int> tokens;
    if (hidden.count > 1 && parts_.size() > 1) {
        const std::vector<float>& all = logits(hidden);
        for (auto row = all.begin(); row != all.end(); row += vocabulary_)
            tokens.push_back(static_cast<int>(std::max_element(row, row + vocabulary_) - row));
        return tokens;
    }
    project(hidden);
    for (int row = 0; row < hidden.count; ++row) {
        tokens.push_back(backend_.argmax(logits_.all().slice(row, row + 1)));
        if (tokens.back() < 0 || tokens.back() >= vocabulary_) refuse_logits();
    }
    return tokens;
}

std::optional<int> OutputHead::greedy_token_among(Rows hidden, const TokenMask& mask, int sharers) {
    if (parts_.size() > 1 || backend_.copies_weights()) return std::nullopt;
    const std::vector<int> panels = allowed_panels(mask, vocabulary_);
    if (panels.empty()) return std::nullopt;
    if (static_cast<double>(panels.size()) * sharers < kDraftCost * ceil_div(vocabulary_, kPanel))
        return best_in(panels, hidden, &mask).first;
    return sharers == 1 ? greedy_by_draft(hidden, &mask) : std::nullopt;
}

// Gives nothing without a draft, or while it has lately cost more than it saved, as it does if the
// logits are too even for its bounds.
std::optional<int> OutputHead::greedy_by_draft(Rows hidden, const TokenMask* mask) {
    constexpr double kMaxCredit = 4;
    constexpr double kAllowedWaste = 0.01;  // for each token, to try the draft again
    if (!draft_) return std::nullopt;
    if (draft_credit_ < 0) {
        draft_credit_ += kAllowedWaste;
        return std::nullopt;
    }
    const int guess = draft_->guess(hidden, mask);
    if (guess < 0) refuse_logits();
    const std::vector<int> panels =
        draft_->panels_reaching(best_in({guess / kPanel}, hidden, mask).second);
    const double share = static_cast<double>(panels.size()) / ceil_div(vocabulary_, kPanel);
    draft_credit_ = std::min(draft_credit_ + 1 - kDraftCost - share, kMaxCredit);
    if (panels.empty()) return std::nullopt;  // the file's draft is not of this matrix
    return best_in(panels, hidden, mask).first;
}

// The first allowed token with the largest logit in these panels, which are in order, and that
// logit.
std::pair<int, float> OutputHead::best_in(const std::vector<int>& panels, Rows hidden,
                                          const TokenMask* mask) {
    backend_.linear_panels(hidden, *parts_[0].weights, panels, logits_.first(1));
    std::pair<int, float> best = {0, -INFINITY};
    for (const int panel : panels) {
        const int first = panel * kPanel;
        const int count = std::min(kPanel, vocabulary_ - first);
        std::array<float, kPanel> logits = {};
        backend_.read({logits_.all().buffer, 1, count, static_cast<size_t>(first)}, logits.data());
        for (int i = 0; i < count; ++i) {
            if (!std::isfinite(logits[i])) refuse_logits();
            if (logits[i] > best.second && (!mask || allows(*mask, first + i)))
                best = {first + i, logits[i]};
        }
    }
    return best;
}

void OutputHead::refuse_logits() const {
    throw Error(Fault::backend, "the ", backend_.name(),
                " backend gave logits that are not finite");
}

}  // namespace vknn
