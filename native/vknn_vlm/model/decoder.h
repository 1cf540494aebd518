// The language model: embeddings in, the next token's logits out. It keeps nothing of a sequence.
#pragma once

#include <vector>

#include "model/output_head.h"
#include "model/rope.h"
#include "model/stack.h"

namespace vknn {

class Decoder {
public:
    struct Input {
        std::vector<float> embeddings;  // [rows][width]
        std::vector<Position> positions;
        std::vector<Segment> segments;
        // DeepStack: rows like `embeddings`, to be added after each of the first layers.
        std::vector<std::vector<float>> deepstack = {};
    };

    static constexpr int kMaxOutputs = OutputHead::kMaxRows;

    // `max_rows` is the most that one forward pass takes.
    Decoder(Backend& backend, const ModelFile& file, Precision precision, int max_rows);

    const DecoderConfig& config() const { return config_; }
    int max_rows() const { return x_.all().count; }
    int min_invariant_rows() const { return backend_.min_invariant_rows(); }
    const Stack& stack() const { return stack_; }
    const OutputHead& head() const { return head_; }

    void embed(int token, float* row) const { read_row(embedding_, token, row); }

    // Returns the final hidden states of the last `outputs` rows, valid until the next call.
    Rows forward(const Input& input, int outputs, const CancelCheck& check_cancel);

    // For up to kMaxOutputs rows of hidden states: the logits of the tokens that follow them, as
    // [rows][vocabulary], or just the likeliest of those tokens, which is quicker.
    const std::vector<float>& logits(Rows hidden) { return head_.logits(hidden); }
    std::vector<int> greedy_tokens(Rows hidden) { return head_.greedy_tokens(hidden); }
    std::optional<int> greedy_token_among(Rows hidden, const TokenMask& mask, int sharers) {
        return head_.greedy_token_among(hidden, mask, sharers);
    }

private:
    Backend& backend_;
    DecoderConfig config_;
    Matrix embedding_;
    Rope rope_;
    Stack stack_;
    Tensor x_;
    OutputHead head_;
};

}  // namespace vknn
