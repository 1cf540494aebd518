#include "engine/sequence.h"

#include <algorithm>
#include <utility>

namespace vknn {
namespace {

void add_row(const Decoder& decoder, const Token& token, Decoder::Input& input) {
    const size_t width = decoder.config().stack.width;
    const size_t begin = input.embeddings.size();
    input.positions.push_back(token.position);
    input.embeddings.resize(begin + width);
    if (token.image) input.deepstack.resize(token.image->sets - 1);
    for (std::vector<float>& rows : input.deepstack) rows.resize(begin + width);
    if (!token.image) {
        decoder.embed(token.id, &input.embeddings[begin]);
        return;
    }
    for (int set = 0; set < token.image->sets; ++set) {
        std::vector<float>& rows = set == 0 ? input.embeddings : input.deepstack[set - 1];
        std::copy_n(token.image->row(set, token.image_row), width, &rows[begin]);
    }
}

}  // namespace

// Replaces the tokens, and keeps the KV cache of the prefix that stays the same.
void Sequence::set_prompt(const Tokens& prompt) {
    const auto [ours, theirs] =
        std::mismatch(tokens_.begin(), tokens_.begin() + computed_, prompt.begin(), prompt.end());
    const auto shared = static_cast<int>(ours - tokens_.begin());
    if (&prompt != &tokens_) {
        tokens_.erase(ours, tokens_.end());
        tokens_.insert(tokens_.end(), theirs, prompt.end());
    }
    prompt_size_ = size();
    rewind(shared);
    plan_snapshots(shared);

    generating_ = false;
    logits_.clear();
    mask_.reset();
    logprobs_.clear();
    drafter_.reset();
    draft_.clear();
    stale_masks_ = 0;
    outcome_ = {Finish::length, computed_};
    clock_ = Stopwatch();
}

// Where later prompts are likely to branch off from this one:
//  - where this one did, as after a system prompt, or between the answers that are scored
//  - after the last picture, for another question about it
//  - just before the end, for the same prompt again, and for a follow-up, since a chat template
//    may word the start of an earlier answer differently
void Sequence::plan_snapshots(int shared) {
    constexpr int kBeforeEnd = 8;
    const auto last_image = std::find_if(tokens_.rbegin(), tokens_.rend(),
                                         [](const Token& token) { return token.image != nullptr; });
    snapshots_ = {shared, static_cast<int>(tokens_.rend() - last_image), size() - kBeforeEnd};
    std::sort(snapshots_.begin(), snapshots_.end());
}

void Sequence::start(const Tokens& prompt, std::optional<Generation> generation) {
    set_prompt(prompt);
    generating_ = true;
    only_prefill_ = !generation;
    if (only_prefill_) return;
    generation_ = std::move(*generation);
    if (std::optional<Speculation>& speculation = generation_.speculation)
        drafter_.emplace(tokens_, std::move(speculation->prediction));
    finish_at_limits();
}

// Makes the next passes compute just what they would with an empty KV cache, on a backend whose
// results change below `min_rows`: what it decoded goes, and the last pass gets that many rows.
void Sequence::forget_decoded(int min_rows) {
    rewind(std::min(prefilled_, std::max(size() - min_rows, 0)));
    outcome_.cached = computed_;
}

void Sequence::replace_state(StackState state) {
    state_ = std::move(state);
    computed_ = prefilled_ = computed_draft_ = 0;
}

// Copies what `other` has computed of our tokens, if that is more than we have.
void Sequence::share_prefix(const Sequence& other) {
    constexpr int kLeastGain = 4;  // tokens; copying a recurrent state takes as long as a few
    const auto theirs = other.tokens_.begin();
    const auto differs =
        std::mismatch(theirs, theirs + other.computed_, tokens_.begin(), tokens_.end() - 1).first;
    const int length = other.state_.restorable(static_cast<int>(differs - theirs));
    if (length < computed_ + kLeastGain) return;
    if (!state_.copy_from(other.state_, computed_, length)) {
        rewind(computed_);
        return;
    }
    if (size() == prompt_size_) outcome_.cached += length - computed_;
    computed_ = prefilled_ = length;
}

// The last token is always computed again, because its logits are not kept.
void Sequence::rewind(int length) {
    computed_ = state_.rewind(std::min(length, size() - 1));
    prefilled_ = std::min(prefilled_, computed_);
    computed_draft_ = 0;
}

// Adds the first `count` of the tokens that the state lacks to a forward pass.
void Sequence::add_rows(const Decoder& decoder, int count, Decoder::Input& input) {
    input.segments.push_back({count, computed_, &state_, snapshots_});
    for (int i = 0; i < count; ++i) add_row(decoder, tokens_[computed_ + i], input);
}

// Returns how many tokens it has drafted. None could end the answer.
int Sequence::make_draft(int limit, int neighbours, float row_cost) {
    constexpr int kMostMasked = 15;  // each costs the client a mask, and may wait as logits
    if (!drafter_ || !generation_.speculation || !may_draft() || !draft_.empty()) return 0;
    const auto& announce = generation_.speculation->announce;
    const int left = std::min(generation_.max_tokens - (size() - prompt_size_), context_ - size());
    limit = std::min({limit, left - 1, generation_.mask ? kMostMasked : limit});
    draft_ = drafter_->draft(limit, neighbours, row_cost);
    const std::vector<int>& ends = generation_.end_tokens;
    draft_.erase(std::find_first_of(draft_.begin(), draft_.end(), ends.begin(), ends.end()),
                 draft_.end());
    if (generation_.mask && !draft_.empty()) announce(draft_);
    outcome_.drafted += draft_size();
    return draft_size();
}

// After `add_rows` with all the tokens that the state lacks.
void Sequence::add_draft(const Decoder& decoder, Decoder::Input& input) const {
    input.segments.back().rows += draft_size();
    input.segments.back().draft_rows = draft_size();
    Tokens drafted = {tokens_.back()};
    for (const int id : draft_) {
        append_token(drafted, id);
        add_row(decoder, drafted.back(), input);
    }
}

// Adds the last token of each of `prefixes`, which continue the prompt. They are in depth-first
// order, each with all that it extends. The state holds the prompt, and ends with the last prefix.
void Sequence::add_tree(const Decoder& decoder, const Answers& prefixes, Decoder::Input& input) {
    std::vector<size_t> path;  // the segments that lead to the latest one
    for (const std::vector<int>& prefix : prefixes) {
        const size_t depth = prefix.size() - 1;
        Segment segment = {1, prompt_size_ + static_cast<int>(depth), &state_, {prompt_size_}};
        if (depth < path.size()) {
            Branch& sibling = input.segments[path[depth]].branch;
            if (sibling == Branch::only) sibling = Branch::first;
            segment.branch = Branch::later;
        }
        path.resize(depth);
        path.push_back(input.segments.size());
        tokens_.resize(segment.slot);
        append_token(tokens_, prefix.back());
        add_row(decoder, tokens_.back(), input);
        input.segments.push_back(std::move(segment));
    }
}

void Sequence::note_computed(int count, int min_rows) {
    if (count >= min_rows && prefilled_ == computed_) prefilled_ += count;
    computed_ += count;
}

// Whether all that it wants is the likeliest token that its mask, if it has one, allows.
bool Sequence::takes_likeliest() const {
    const Sampler& sampler = generation_.sampler;
    return !only_prefill_ && sampler.is_greedy() && !sampler.settings().penalties.any() &&
           !generation_.top_logprobs;
}

// The next token's, if it has come.
const TokenMask* Sequence::mask() {
    while (generation_.mask && !mask_ && (mask_ = generation_.mask()) && stale_masks_ > 0) {
        mask_.reset();
        --stale_masks_;
    }
    return mask_ ? &*mask_ : nullptr;
}

// The logits need not wait for the mask, so that the host makes it while we compute them.
void Sequence::take_logits(const float* logits, int count) {
    logits_.emplace_back(logits, logits + count);
    if (only_prefill_) {
        outcome_.prefill_ms = clock_.ms();
        finish(Finish::stop);
    }
    resume();
}

void Sequence::resume() {
    while (is_waiting() && (!generation_.mask || mask())) {
        std::vector<float> logits = std::move(logits_.front());
        logits_.pop_front();
        sample(std::move(logits));
    }
}

void Sequence::sample(std::vector<float> logits) {
    const std::vector<float> raw = generation_.top_logprobs ? logits : std::vector<float>();
    const Penalties& penalties = generation_.sampler.settings().penalties;
    if (penalties.any()) penalise(penalties, tokens_, prompt_size_, logits);
    try {
        if (mask_) logits = masked(std::move(logits), *mask_);
    } catch (const Error& error) {
        outcome_.failure = error;
        cancel();
        return;
    }
    const int token = generation_.sampler.sample(logits);
    if (generation_.top_logprobs) logprobs_ = vknn::logprobs(raw, token, *generation_.top_logprobs);
    accept(token);
}

void Sequence::accept(int token) {
    outcome_.decode_steps = size() - prompt_size_;
    if (outcome_.decode_steps == 0) {
        outcome_.prefill_ms = clock_.ms();
    } else {
        outcome_.decode_ms = clock_.ms() - outcome_.prefill_ms;
    }
    append_token(tokens_, token);
    mask_.reset();
    check_draft(token);

    const std::vector<int>& ends = generation_.end_tokens;
    if (std::find(ends.begin(), ends.end(), token) != ends.end()) {
        finish(Finish::stop);
        return;
    }
    if (generation_.emit) generation_.emit(token);
    finish_at_limits();
}

void Sequence::check_draft(int token) {
    if (drafter_) drafter_->add(token);
    if (!draft_.empty() && draft_.front() == token) {
        draft_.erase(draft_.begin());
        ++outcome_.accepted;
    } else {
        stale_masks_ += draft_size();
        draft_.clear();
        computed_draft_ = 0;
    }
    if (computed_draft_ > 0) {
        --computed_draft_;
        note_computed(1, 1);
    } else {
        logits_.clear();
    }
}

void Sequence::finish_at_limits() {
    if (size() - prompt_size_ >= generation_.max_tokens) finish(Finish::length);
    if (size() >= context_) finish(Finish::context);
}

// The first reason stands.
void Sequence::finish(Finish reason) {
    if (std::exchange(generating_, false)) outcome_.finish = reason;
}

}  // namespace vknn
