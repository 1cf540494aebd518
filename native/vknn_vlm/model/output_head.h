// The output matrix (the LM head): final hidden states in, the next tokens' logits out.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backend/backend.h"
#include "model/config.h"
#include "model/head_draft.h"
#include "model/token_mask.h"

namespace vknn {

class OutputHead {
public:
    // The most rows of hidden states that one call takes.
    static constexpr int kMaxRows = 8;

    // The matrix, or one of its two parts, which gives the logits from token `first` on.
    struct Part {
        std::unique_ptr<Weights> weights;
        int first;
        int tokens;
    };

    OutputHead(Backend& backend, const ModelFile& file, const DecoderConfig& config);

    const std::vector<Part>& parts() const { return parts_; }

    // [rows][vocabulary], valid until the next call.
    const std::vector<float>& logits(Rows hidden);

    // For each row, the first token with the largest of those logits.
    std::vector<int> greedy_tokens(Rows hidden);

    // The same for one row, among the tokens that the mask allows. Gives nothing unless that takes
    // less than its share of the whole matrix, which so many rows could read together.
    std::optional<int> greedy_token_among(Rows hidden, const TokenMask& mask, int sharers);

private:
    void project(Rows hidden);
    std::optional<int> greedy_by_draft(Rows hidden, const TokenMask* mask);
    std::pair<int, float> best_in(const std::vector<int>& panels, Rows hidden,
                                  const TokenMask* mask);
    Rows logits_of(const Part& part, int rows) const;
    [[noreturn]] void refuse_logits() const;

    Backend& backend_;
    int vocabulary_;
    std::vector<Part> parts_;
    Tensor logits_;
    std::vector<float> host_logits_;
    std::optional<HeadDraft> draft_;
    double draft_credit_ = 1;  // in passes over the whole matrix
};

}  // namespace vknn
