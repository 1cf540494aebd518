// One conversation in the runner: its tokens, their KV cache, and the answer being generated.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/drafter.h"
#include "engine/logprobs.h"
#include "engine/sampler.h"
#include "engine/scoring.h"
#include "engine/tokens.h"
#include "model/decoder.h"

namespace vknn {

// Speculative decoding: a pass also runs a draft of the next tokens, and those that the sampler
// then chooses need no pass of their own. The answer is the same as without it.
struct Speculation {
    std::vector<int> prediction = {};  // of the answer, with kGap where nothing is known
    // With masks, it gets each draft. A mask must then come for each of its tokens, as if that
    // had been emitted, and none for an emitted token that the draft had.
    std::function<void(const std::vector<int>&)> announce = nullptr;
};

struct Generation {
    int max_tokens = 0;
    std::vector<int> end_tokens = {};
    Sampler sampler = Sampler({0, 0, 1, /*seed=*/0});
    std::function<void(int)> emit = nullptr;  // gets every token but the end token
    // If set, it is asked before each token. While it has none, the sequence waits.
    std::function<std::optional<TokenMask>()> mask = nullptr;
    // If set, Sequence::logprobs has the latest token's, with so many of the likeliest.
    std::optional<int> top_logprobs = std::nullopt;
    std::optional<Speculation> speculation = std::nullopt;
};

enum class Finish : uint8_t { stop, length, context, cancelled };

struct Outcome {
    Finish finish = Finish::length;
    int cached = 0;  // tokens of the prompt that were not computed again
    double prefill_ms = 0;
    double decode_ms = 0;
    int decode_steps = 0;
    int drafted = 0;
    int accepted = 0;                             // of the drafted tokens
    std::optional<Error> failure = std::nullopt;  // of this sequence alone
};

// Made by Engine::add_sequence, given a prompt by Engine::start, and advanced by Engine::step.
class Sequence {
public:
    Sequence(StackState state, int context) : state_(std::move(state)), context_(context) {}

    void cancel() { finish(Finish::cancelled); }

    // Whether its next logits are computed, and it lacks only their mask.
    bool is_waiting() const { return generating_ && !logits_.empty(); }
    // Samples from those logits, as far as their masks have come.
    void resume();

    bool is_generating() const { return generating_; }
    // The prompt and then the generated tokens, the end token included.
    const Tokens& tokens() const { return tokens_; }
    const Outcome& outcome() const { return outcome_; }
    const Sampler& sampler() const { return generation_.sampler; }
    const std::vector<Logprob>& logprobs() const { return logprobs_; }

private:
    friend class Engine;

    void set_prompt(const Tokens& prompt);
    void start(const Tokens& prompt, std::optional<Generation> generation);
    void forget_decoded(int min_rows);
    void replace_state(StackState state);
    void share_prefix(const Sequence& other);

    int missing() const { return size() - computed_; }  // tokens that the state lacks
    void add_rows(const Decoder& decoder, int count, Decoder::Input& input);
    bool may_draft() const { return drafter_ && size() > prompt_size_; }
    int draft_size() const { return static_cast<int>(draft_.size()); }
    int make_draft(int limit, int neighbours, float row_cost);
    void add_draft(const Decoder& decoder, Decoder::Input& input) const;
    void add_tree(const Decoder& decoder, const Answers& prefixes, Decoder::Input& input);
    void note_computed(int count, int min_rows);

    // Whether the pass's next row of this sequence follows its tokens, and not a wrong draft.
    bool takes_row() const { return generating_ && missing() == 0; }
    bool takes_likeliest() const;
    bool needs_logits() const { return !takes_likeliest() || generation_.mask; }
    const TokenMask* mask();
    void take_logits(const float* logits, int count);
    void sample(std::vector<float> logits);
    void accept(int token);
    void check_draft(int token);

    void plan_snapshots(int shared);
    void rewind(int length);
    void finish_at_limits();
    void finish(Finish reason);
    int size() const { return static_cast<int>(tokens_.size()); }

    StackState state_;
    int context_;
    Tokens tokens_;
    int computed_ = 0;   // how many of the tokens `state_` holds
    int prefilled_ = 0;  // how many of those came from passes whose results are invariant
    int prompt_size_ = 0;
    std::vector<int> snapshots_;  // for Segment::snapshots

    bool generating_ = false;
    bool only_prefill_ = false;  // it stops with the prompt's logits, which are for scoring
    std::deque<std::vector<float>> logits_;  // of the next tokens, until they are sampled
    std::optional<TokenMask> mask_;          // of the next token
    std::optional<Drafter> drafter_;
    std::vector<int> draft_;  // what is still unchecked of it
    int computed_draft_ = 0;  // how many of those `state_` holds after `computed_`
    int stale_masks_ = 0;     // that are still to come for a rejected draft
    std::vector<Logprob> logprobs_;
    uint64_t last_chunk_ = 0;  // the engine's count of prefill chunks, as of this one's last
    Generation generation_;
    Outcome outcome_;
    Stopwatch clock_;
};

}  // namespace vknn
