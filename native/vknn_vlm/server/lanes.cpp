#include "server/server.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/mapping.h"
#include "base/parse.h"
#include "base/stopwatch.h"
#include "build_id.h"
#include "server/stats.h"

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

const char* name_of(Fault fault) {
    switch (fault) {
        case Fault::usage:
        case Fault::request: return "request";
        case Fault::context: return "context";
        case Fault::model: return "model";
        case Fault::backend: break;
    }
    return "backend";
}

int checked_token(const char* flag, int token, const Engine& engine) {
    if (token >= engine.decoder().vocabulary) {
        throw Error(Fault::usage, flag, " ", token, " is outside the model's vocabulary of ",
                    engine.decoder().vocabulary);
    }
    return token;
}

// Its pixels are left empty unless the file has exactly the size of a tile.
Picture read_tile(const std::string& path, int side) {
    const Mapping file = Mapping::of_file(path);
    Picture picture = {{}, side, side};
    if (file.bytes().size() == picture.view_floats() * sizeof(float)) {
        picture.pixels.resize(picture.view_floats());
        std::memcpy(picture.pixels.data(), file.data(), file.bytes().size());
    }
    return picture;
}

}  // namespace

Server::Server(Engine& engine, const Options& options, Inbox& inbox, Outbox& outbox)
    : engine_(engine),
      inbox_(inbox),
      outbox_(outbox),
      image_token_(engine.vision()
                       ? checked_token("--image-token",
                                       options.image_token.value_or(engine.vision()->image_token),
                                       engine)
                       : -1),
      tile_rows_(engine.vision() ? engine.vision()->rows() : 0),
      end_tokens_(options.eos ? std::vector{checked_token("--eos", *options.eos, engine)}
                              : engine.decoder().end_tokens),
      verbose_(options.verbose),
      // Every tile of a prompt that fits the context then fits the cache too, with some to spare
      // for those that are sent ahead.
      images_(engine.context() + 4 * tile_rows_),
      max_tokens_(options.max_tokens),
      sampler_(options.sampling) {
    sequence_of(lanes_[0]);  // a context that the backend cannot hold is refused at the start
    for (int i = 1; i < kMaxLanes; ++i) lanes_[i].prefix = concat("@", i, " ");
}

void Server::run() {
    while (true) {
        // Both are read first, so that nothing can come in unnoticed before the wait.
        const uint64_t arrivals = inbox_.arrivals();
        const bool input_ended = inbox_.has_ended();
        const bool admitted = admit();
        if (advance(input_ended) || admitted) continue;
        if (input_ended) return;
        outbox_.set_busy(busy_lanes().any());
        inbox_.wait_for_arrival(arrivals);
    }
}

// Carries out the commands that have come, up to the first tile: after that much work, the turns
// that are under way get a step. False if there was none.
bool Server::admit() {
    bool any = false;
    while (const std::optional<Delivery> delivery = inbox_.take(busy_lanes())) {
        any = true;
        outbox_.set_busy(true);
        Lane& lane = lanes_[delivery->ticket.lane];
        lane.ticket = delivery->ticket;
        const Command& command = delivery->command;
        attempt(lane, [&] { std::visit([&](const auto& each) { handle(lane, each); }, command); });
        if (std::holds_alternative<Tile>(command) || std::holds_alternative<Pixels>(command)) break;
    }
    return any;
}

// Takes the busy lanes one step further. False if none can go on without more input.
bool Server::advance(bool input_ended) {
    std::vector<Lane*> ready;
    for (Lane& lane : lanes_) {
        if (!lane.busy) continue;
        Sequence& sequence = *lane.sequence;
        if (inbox_.cancelled(lane.ticket)) sequence.cancel();
        if (sequence.is_waiting()) sequence.resume();
        if (sequence.is_waiting() && input_ended) sequence.cancel();
        if (!sequence.is_waiting()) ready.push_back(&lane);
    }
    if (ready.empty()) return false;
    send_tokens();
    step(ready);
    send_tokens();
    for (Lane* lane : ready) {
        if (lane->busy && !lane->sequence->is_generating()) attempt(*lane, [&] { retire(*lane); });
    }
    return true;
}

// A pass is abandoned only if nobody wants it, because recurrent layers would have to go far back.
void Server::step(const std::vector<Lane*>& lanes) {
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
        send_tokens();
        for (Lane* lane : lanes) {
            if (!lane->sequence->is_generating()) continue;
            lane->sequence->cancel();
            lane->busy = false;
            refuse(*lane, name_of(error.fault()), explained(error));
        }
    }
}

// False if no lane can go further without its next tile.
bool Server::advance_head_start() {
    for (Lane& lane : lanes_) {
        if (!lane.head_start || inbox_.cancelled(lane.ticket)) continue;
        try {
            if (lane.head_start->advance(engine_, sequence_of(lane), lane.held, cancel_check(lane)))
                return true;
        } catch (const Cancelled&) {
            lane.head_start.reset();
        } catch (const Error&) {  // the turn itself will meet it again, and report it
            lane.head_start.reset();
        }
    }
    return false;
}

void Server::retire(Lane& lane) {
    lane.busy = false;
    const Outcome& outcome = lane.sequence->outcome();
    if (outcome.failure) throw Error(*outcome.failure);
    const std::string prefill = concat(" cached=", std::min(outcome.cached, lane.gain.cached),
                                       " prefill_ms=", outcome.prefill_ms + lane.gain.ms);
    if (!lane.score) {
        reply(lane, concat("END reason=", name_of(outcome.finish), prefill, " decode_ms=",
                           outcome.decode_ms, " decode_steps=", outcome.decode_steps));
        return;
    }
    if (outcome.finish == Finish::cancelled) throw Cancelled();
    const std::vector<double> scores =
        engine_.score(*lane.sequence, lane.score->answers, cancel_check(lane), lane.score->margin);
    std::string values;
    for (const double value : scores) values += concat(values.empty() ? "" : ",", value);
    reply(lane, concat("SCORES", prefill, " values=", values));
}

template <class Work>
void Server::attempt(Lane& lane, const Work& work) {
    try {
        work();
    } catch (const Error& error) {
        refuse(lane, name_of(error.fault()), explained(error));
    } catch (const Cancelled&) {
        refuse(lane, "cancelled", "as asked");
    }
}

std::bitset<kMaxLanes> Server::busy_lanes() const {
    std::bitset<kMaxLanes> busy;
    for (int i = 0; i < kMaxLanes; ++i) busy[i] = lanes_[i].busy;
    return busy;
}

void Server::reply(const Lane& lane, std::string_view line, std::string_view payload) {
    outbox_.send(concat(lane.prefix, line), payload);
}

void Server::refuse(const Lane& lane, std::string_view kind, std::string_view reason) {
    waiting_.clear();
    if (!greeted_) std::fputs(concat("vknn_vlm: ", reason, "\n").c_str(), stderr);
    reply(lane, greeted_ ? concat("ERR ", kind, " ", reason) : "ERR");
}

void Server::send_tokens() {
    if (!unsent_tokens_.empty()) outbox_.send(std::exchange(unsent_tokens_, ""));
}

void Server::handle(Lane& lane, const Malformed& command) {
    refuse(lane, "request", command.reason);
}

void Server::handle(Lane& lane, const TileFile& command) {
    waiting_.clear();
    try {
        waiting_ = {encode(lane, read_tile(command.path, vision().tile))};
    } catch (const Error& error) {
        throw Error(Fault::request, "cannot use ", excerpt(command.path), ": ", error.what());
    }
    reply(lane, "IMG_OK");
}

void Server::handle(Lane& lane, const Append& command) {
    std::vector<Image> images = std::exchange(waiting_, {});
    const std::vector<int>& ids = command.ids;
    if (std::find(ids.begin(), ids.end(), image_token_) == ids.end()) images.clear();
    check(ids, images, conversation_.size());

    Tokens prompt = conversation_;
    append_prompt(prompt, ids, image_token_, images, engine_.decoder().mrope);
    const Generation generation = {max_tokens_, end_tokens_, sampler_,
                                   [&](int token) { reply(lane, std::to_string(token)); }};
    Sequence& sequence = sequence_of(lane);
    const Outcome outcome = engine_.generate(sequence, prompt, generation, cancel_check(lane));
    sampler_ = sequence.sampler();  // --seed seeds the whole conversation, not each turn
    if (outcome.finish == Finish::context) {
        throw Error(Fault::context, "the context of ", engine_.context(), " tokens is full");
    }
    conversation_ = sequence.tokens();
    reply(lane, "END");
}

void Server::handle(Lane& lane, const Hello& /*command*/) {
    greeted_ = true;
    outbox_.greet();
    reply(lane,
          concat("HELLO protocol=", kProtocolVersion, " build=", kBuildId,
                 " vocabulary=", engine_.decoder().vocabulary, " context=", engine_.context(),
                 " tile=", engine_.vision() ? vision().tile : 0, " tile_rows=", tile_rows_,
                 " image_token=", image_token_,
                 " vision=", engine_.vision() ? engine_.image_encoder()->backend_name() : "none",
                 " decoder=", engine_.backends().decoder->name(), " pixels=1 lanes=", kMaxLanes));
}

void Server::handle(Lane& lane, const Tile& command) {
    cache_tile(lane, command.key, command.picture);
}

void Server::handle(Lane& lane, const Pixels& command) {
    cache_tile(lane, command.key, command.normalised());
}

void Server::handle(Lane& lane, const Turn& command) {
    for (const auto& [id, bias] : command.sampling.penalties.bias)
        engine_.decoder().check_ids({id});
    const std::optional<Tokens> prompt = resolve(lane, command.prompt);
    if (!prompt) return;
    Generation generation = {command.max_tokens, command.endless ? std::vector<int>() : end_tokens_,
                             Sampler(command.sampling)};
    generation.emit = [this, &lane](int token) {
        unsent_tokens_ += concat(unsent_tokens_.empty() ? "" : "\n", lane.prefix, token);
        for (const Logprob& each : lane.sequence->logprobs())
            unsent_tokens_ += concat(" ", each.token, ":", each.value);
    };
    generation.top_logprobs = command.top_logprobs;
    if (command.masked) generation.mask = [this, &lane] { return inbox_.take_mask(lane.ticket); };
    engine_.start(sequence_of(lane), *prompt, std::move(generation));
    lane.score.reset();
    lane.busy = true;
}

void Server::handle(Lane& lane, const Logits& command) {
    const std::optional<Tokens> prompt = resolve(lane, command.prompt);
    if (!prompt) return;
    outbox_.send_floats(lane.prefix + "LOGITS",
                        engine_.logits(sequence_of(lane), *prompt, cancel_check(lane)));
}

void Server::handle(Lane& lane, const Score& command) {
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

void Server::handle(Lane& lane, const TileRows& command) {
    const Image image = images_.find(command.key);
    image ? outbox_.send_floats(lane.prefix + "ROWS", image->values)
          : reply(lane, "NEED " + command.key);
}

void Server::handle(Lane& lane, const ReportStats& /*command*/) {
    const std::string json = stats_json(engine_);
    reply(lane, concat("REPORT ", json.size()), json);
}

const VisionConfig& Server::vision() const {
    if (!engine_.vision()) throw Error(Fault::request, "this model takes no pictures");
    return *engine_.vision();
}

Sequence& Server::sequence_of(Lane& lane) {
    if (!lane.sequence) lane.sequence = &engine_.add_sequence();
    return *lane.sequence;
}

CancelCheck Server::cancel_check(const Lane& lane) const {
    return [this, ticket = lane.ticket] {
        if (inbox_.cancelled(ticket)) throw Cancelled();
    };
}

Image Server::encode(const Lane& lane, const Picture& picture) {
    vision();  // refuses for a text model
    return engine_.encode(picture, cancel_check(lane), [this] {
        const bool decoded = advance(/*input_ended=*/false);
        return advance_head_start() || decoded;
    });
}

void Server::cache_tile(const Lane& lane, const std::string& key, const Picture& picture) {
    const Stopwatch clock;
    const Image image = encode(lane, picture);
    images_.insert(key, image);
    for (Lane& each : lanes_) {
        if (const auto held = each.held.find(key); held != each.held.end()) held->second = image;
    }
    reply(lane, concat("OK vision_ms=", clock.ms()));
}

// Throws unless `ids` match `images`, and leave room for an answer beside `other_tokens`. An image
// that the host has yet to send is null. It counts as one tile, unless tiles have any size.
void Server::check(const std::vector<int>& ids, const std::vector<Image>& images,
                   size_t other_tokens) const {
    engine_.decoder().check_ids(ids);
    const size_t wanted = std::count(ids.begin(), ids.end(), image_token_);
    size_t rows = 0;
    bool exact = true;
    for (const Image& image : images) {
        const bool unknown = !image && engine_.vision() && vision().is_dynamic();
        exact = exact && !unknown;
        rows += image ? image->rows() : unknown ? 1 : tile_rows_;
    }
    if (exact ? wanted != rows : wanted < rows) {
        throw Error(Fault::request, "there are ", wanted, " image tokens for ", rows,
                    " image rows");
    }
    if (other_tokens + ids.size() >= static_cast<size_t>(engine_.context())) {
        throw Error(Fault::context, other_tokens + ids.size(),
                    " tokens leave no room for an answer in a context of ", engine_.context());
    }
}

// The prompt's tokens. If the cache lacks some of its tiles, asks for them and returns nothing.
std::optional<Tokens> Server::resolve(Lane& lane, const Prompt& prompt, size_t other_tokens) {
    std::vector<Image> images;
    images.reserve(prompt.tiles.size());
    HeldTiles held = std::exchange(lane.held, {});
    std::optional<HeadStart> head_start = std::exchange(lane.head_start, std::nullopt);
    if (head_start && !head_start->is_for(prompt)) head_start.reset();
    for (const std::string& key : prompt.tiles) {
        const Image cached = images_.find(key);
        images.push_back(cached ? cached : held[key]);
    }
    check(prompt.ids, images, other_tokens);

    std::string need;
    std::set<std::string_view> asked;
    for (size_t i = 0; i < images.size(); ++i) {
        if (!images[i] && asked.insert(prompt.tiles[i]).second) need += " " + prompt.tiles[i];
    }
    if (!need.empty()) {
        for (size_t i = 0; i < images.size(); ++i) lane.held[prompt.tiles[i]] = images[i];
        lane.head_start = head_start ? std::move(*head_start) : HeadStart(prompt, image_token_);
        reply(lane, "NEED" + need);
        return std::nullopt;
    }
    lane.gain = head_start ? head_start->gain() : HeadStart::Gain();
    if (verbose_ && lane.gain.tokens > 0) {
        std::fprintf(stderr, "vknn_vlm: prefilled %d tokens while tiles were encoded\n",
                     lane.gain.tokens);
    }
    Tokens tokens;
    append_prompt(tokens, prompt.ids, image_token_, images, engine_.decoder().mrope);
    return tokens;
}

}  // namespace vknn
