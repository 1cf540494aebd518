#include "server/lanes.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"

namespace vknn {
namespace {

const char* name_of(Finish finish) {
    switch (finish) {
        case Finish::stop: return "stop";
        case Finish::length: return "length";
        case Finish::context: return "context";
        case Finish::cancelled: break;
    }
    return "cancelled";
}

}  // namespace

Lanes::Lanes(Engine& engine, PromptResolver& prompts, Inbox& inbox, Replies& replies,
             std::vector<int> end_tokens, bool verbose)
    : engine_(engine),
      prompts_(prompts),
      inbox_(inbox),
      replies_(replies),
      end_tokens_(std::move(end_tokens)),
      verbose_(verbose) {}

Lanes::Lane& Lanes::assign(Ticket ticket) {
    Lane& lane = lanes_[ticket.lane];
    lane.ticket = ticket;
    return lane;
}

std::bitset<kMaxLanes> Lanes::busy() const {
    std::bitset<kMaxLanes> busy;
    for (int i = 0; i < kMaxLanes; ++i) busy[i] = lanes_[i].busy;
    return busy;
}

Sequence& Lanes::sequence_of(Lane& lane) {
    if (!lane.sequence) lane.sequence = &engine_.add_sequence();
    return *lane.sequence;
}

CancelCheck Lanes::cancel_check(const Lane& lane) const {
    return [this, ticket = lane.ticket] {
        if (inbox_.cancelled(ticket)) throw Cancelled();
    };
}

void Lanes::cache_tile(Lane& lane, const std::string& key, Picture picture) {
    const Stopwatch clock;
    engine_.start_encoding(std::move(picture), cancel_check(lane));
    for (bool overlap = engine_.encodes_in_parallel(); overlap;) {
        const bool decoded = advance(/*input_ended=*/false);
        overlap = (advance_early_prefill() || decoded) && engine_.is_encoding();
    }
    const Image image = engine_.finish_encoding();
    prompts_.tiles().insert(key, image);
    for (Lane& each : lanes_) {
        if (const auto held = each.held.find(key); held != each.held.end()) held->second = image;
    }
    replies_.send(lane.number(), concat("OK vision_ms=", clock.ms()));
}

void Lanes::start_turn(Lane& lane, const Turn& command) {
    for (const auto& [id, bias] : command.sampling.penalties.bias)
        engine_.decoder().check_ids({id});
    for (const int id : command.prediction) {
        if (id != kGap) engine_.decoder().check_ids({id});
    }
    const std::optional<Tokens> prompt = resolve(lane, command.prompt);
    if (!prompt) return;
    Generation generation = {command.max_tokens, command.endless ? std::vector<int>() : end_tokens_,
                             Sampler(command.sampling)};
    generation.emit = [this, &lane](int token) {
        std::string line = std::to_string(token);
        for (const Logprob& each : lane.sequence->logprobs())
            line += concat(" ", each.token, ":", each.value);
        replies_.queue_token(lane.number(), line);
    };
    generation.top_logprobs = command.top_logprobs;
    if (command.masked) generation.mask = [this, &lane] { return inbox_.take_mask(lane.ticket); };
    const auto announce = [this, &lane](const std::vector<int>& draft) {
        std::string line = "DRAFT";
        for (const int id : draft) line += concat(" ", id);
        replies_.send(lane.number(), line);
    };
    if (command.drafts.value_or(!command.masked))
        generation.speculation = {command.prediction, announce};
    engine_.start(sequence_of(lane), *prompt, std::move(generation));
    lane.score.reset();
    lane.busy = true;
}

void Lanes::start_score(Lane& lane, const Score& command) {
    size_t longest = 0;
    for (const std::vector<int>& answer : command.answers) {
        engine_.decoder().check_ids(answer);
        longest = std::max(longest, answer.size());
    }
    // An answer's last token is scored, but never run.
    const std::optional<Tokens> prompt = resolve(lane, command.prompt, longest - 1);
    if (!prompt) return;
    engine_.start(sequence_of(lane), *prompt, std::nullopt);
    lane.score = command;
    lane.busy = true;
}

void Lanes::send_logits(Lane& lane, const Logits& command) {
    const std::optional<Tokens> prompt = resolve(lane, command.prompt);
    if (!prompt) return;
    replies_.send_floats(lane.number(), "LOGITS",
                         engine_.logits(sequence_of(lane), *prompt, cancel_check(lane)));
}

void Lanes::send_rows(Lane& lane, const TileRows& command) {
    const Image image = prompts_.tiles().find(command.key);
    image ? replies_.send_floats(lane.number(), "ROWS", image->values)
          : replies_.send(lane.number(), "NEED " + command.key);
}

bool Lanes::advance(bool input_ended) {
    std::vector<Lane*> ready;
    for (Lane& lane : lanes_) {
        if (!lane.busy) continue;
        Sequence& sequence = *lane.sequence;
        if (inbox_.cancelled(lane.ticket)) sequence.cancel();
        if (sequence.is_waiting()) sequence.resume();
        if (sequence.is_waiting() && input_ended) sequence.cancel();
        if (!sequence.is_waiting()) ready.push_back(&lane);
    }
    replies_.flush_tokens();
    if (ready.empty()) return false;
    step(ready);
    replies_.flush_tokens();
    for (Lane* lane : ready) {
        if (lane->busy && !lane->sequence->is_generating())
            replies_.attempt(lane->number(), [&] { retire(*lane); });
    }
    return true;
}

// A pass is abandoned only if nobody wants it, because recurrent layers would have to go far back.
void Lanes::step(const std::vector<Lane*>& lanes) {
    std::vector<Sequence*> sequences;
    sequences.reserve(lanes.size());
    for (const Lane* lane : lanes) sequences.push_back(lane->sequence);
    const auto cancelled = [&](const Lane* lane) { return inbox_.cancelled(lane->ticket); };
    try {
        engine_.step(sequences, [&] {
            if (std::all_of(lanes.begin(), lanes.end(), cancelled)) throw Cancelled();
        });
    } catch (const Cancelled&) {
        for (Sequence* sequence : sequences) sequence->cancel();
    } catch (const Error& error) {
        replies_.flush_tokens();
        for (Lane* lane : lanes) {
            if (!lane->sequence->is_generating()) continue;
            lane->sequence->cancel();
            lane->busy = false;
            replies_.refuse(lane->number(), error);
        }
    }
}

// False if no lane can go further without its next tile.
bool Lanes::advance_early_prefill() {
    for (Lane& lane : lanes_) {
        if (!lane.early_prefill || inbox_.cancelled(lane.ticket)) continue;
        try {
            if (lane.early_prefill->advance(engine_, sequence_of(lane), lane.held,
                                            cancel_check(lane)))
                return true;
        } catch (const Cancelled&) {
            lane.early_prefill.reset();
        } catch (const Error&) {  // the turn itself will meet it again, and report it
            lane.early_prefill.reset();
        }
    }
    return false;
}

void Lanes::retire(Lane& lane) {
    lane.busy = false;
    const Outcome& outcome = lane.sequence->outcome();
    if (outcome.failure) throw Error(*outcome.failure);
    const std::string prefill = concat(" cached=", std::min(outcome.cached, lane.prefilled.cached),
                                       " prefill_ms=", outcome.prefill_ms + lane.prefilled.ms);
    if (!lane.score) {
        replies_.send(lane.number(),
                      concat("END reason=", name_of(outcome.finish), prefill, " decode_ms=",
                             outcome.decode_ms, " decode_steps=", outcome.decode_steps,
                             " drafted=", outcome.drafted, " accepted=", outcome.accepted));
        return;
    }
    if (outcome.finish == Finish::cancelled) throw Cancelled();
    const std::vector<double> scores =
        engine_.score(*lane.sequence, lane.score->answers, cancel_check(lane), lane.score->margin);
    std::string values;
    for (const double value : scores) values += concat(values.empty() ? "" : ",", value);
    replies_.send(lane.number(), concat("SCORES", prefill, " values=", values));
}

// The prompt's tokens. If some of its tiles are missing, asks for them and returns nothing.
std::optional<Tokens> Lanes::resolve(Lane& lane, const Prompt& prompt, size_t other_tokens) {
    std::optional<EarlyPrefill> early = std::exchange(lane.early_prefill, std::nullopt);
    if (early && !early->is_for(prompt)) early.reset();
    std::optional<Tokens> tokens = prompts_.resolve(prompt, lane.held, other_tokens);
    if (!tokens) {
        lane.early_prefill =
            early ? std::move(*early) : EarlyPrefill(prompt, prompts_.image_token());
        std::string need = "NEED";
        for (const std::string& key : missing_tiles(prompt, lane.held)) need += " " + key;
        replies_.send(lane.number(), need);
        return std::nullopt;
    }
    lane.prefilled = early ? early->totals() : EarlyPrefill::Totals();
    if (verbose_ && lane.prefilled.tokens > 0) {
        std::fprintf(stderr, "vknn_vlm: prefilled %d tokens while tiles were encoded\n",
                     lane.prefilled.tokens);
    }
    return tokens;
}

}  // namespace vknn
