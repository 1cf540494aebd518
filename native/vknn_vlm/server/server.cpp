#include "server/server.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "build_id.h"
#include "server/stats.h"

namespace vknn {
namespace {

constexpr int kDefaultMaxTokens = 256;

template <class... Visitors>
struct Overloaded : Visitors... {  // NOLINT(misc-multiple-inheritance): lambdas, for std::visit
    using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

void check_token(const char* flag, int token, const Engine& engine) {
    if (token >= engine.decoder().vocabulary) {
        throw Error(Fault::usage, flag, " ", token, " is outside the model's vocabulary of ",
                    engine.decoder().vocabulary);
    }
}

std::vector<int> end_tokens(const Engine& engine, const Options& options) {
    return options.eos ? std::vector{*options.eos} : engine.decoder().end_tokens;
}

}  // namespace

Server::Server(Engine& engine, const Options& options, Inbox& inbox, Outbox& outbox,
               Replies& replies)
    : engine_(engine),
      inbox_(inbox),
      outbox_(outbox),
      replies_(replies),
      prompts_(engine, options.image_token),
      base_(engine, prompts_,
            {options.max_tokens.value_or(kDefaultMaxTokens), end_tokens(engine, options),
             Sampler(options.sampling)}),
      lanes_(engine, prompts_, inbox, replies, end_tokens(engine, options), options.verbose) {
    check_token("--image-token", prompts_.image_token(), engine);
    if (options.eos) check_token("--eos", *options.eos, engine);
    // A context that the backend cannot hold is refused at the start.
    lanes_.sequence_of(lanes_.assign(Ticket()));
}

void Server::run() {
    while (true) {
        // Both are read first, so that nothing can come in unnoticed before the wait.
        const uint64_t arrivals = inbox_.arrivals();
        const bool input_ended = inbox_.has_ended();
        const bool admitted = admit();
        if (lanes_.advance(input_ended) || admitted) continue;
        if (input_ended) return;
        outbox_.set_busy(lanes_.busy().any());
        inbox_.wait_for_arrival(arrivals);
    }
}

// Carries out the commands that have come, up to the first tile: after that much work, the turns
// that are under way get a step. False if there was none.
bool Server::admit() {
    bool any = false;
    while (std::optional<Delivery> delivery = inbox_.take(lanes_.busy())) {
        any = true;
        outbox_.set_busy(true);
        Lane& lane = lanes_.assign(delivery->ticket);
        Command& command = delivery->command;
        if (!replies_.attempt(lane.number(), [&] { dispatch(lane, command); }))
            base_.discard_tile();
        if (std::holds_alternative<Tile>(command) || std::holds_alternative<Pixels>(command)) break;
    }
    return any;
}

void Server::dispatch(Lane& lane, Command& command) {
    const int number = lane.number();
    const Overloaded handlers = {
        [&](const Malformed& line) { throw Error(Fault::request, line.reason); },
        [&](const TileFile& file) {
            base_.load_tile(file, lanes_.cancel_check(lane));
            replies_.send(number, "IMG_OK");
        },
        [&](const Append& ids) {
            const auto emit = [this, number](int id) { replies_.send(number, std::to_string(id)); };
            base_.answer(ids, lanes_.sequence_of(lane), emit, lanes_.cancel_check(lane));
            replies_.send(number, "END");
        },
        [&](const Hello& hello) { greet(number, std::min(hello.version, kProtocolVersion)); },
        [&](Tile& tile) { lanes_.cache_tile(lane, tile.key, std::move(tile.picture)); },
        [&](const Pixels& pixels) { lanes_.cache_tile(lane, pixels.key, pixels.normalised()); },
        [&](const Turn& turn) { lanes_.start_turn(lane, turn); },
        [&](const Score& score) { lanes_.start_score(lane, score); },
        [&](const Logits& logits) { lanes_.send_logits(lane, logits); },
        [&](const TileRows& rows) { lanes_.send_rows(lane, rows); },
        [&](const ReportStats&) {
            const std::string json = stats_json(engine_);
            replies_.send(number, concat("REPORT ", json.size()), json);
        },
        // The inbox acts on these two itself, and never queues them.
        [](const Cancel&) {}, [](const Mask&) {}};
    std::visit(handlers, command);
}

void Server::greet(int lane, int version) {
    const VisionConfig* vision = engine_.vision();
    replies_.greet(version);
    replies_.send(
        lane,
        concat("HELLO protocol=", version, " build=", kBuildId,
               " vocabulary=", engine_.decoder().vocabulary, " context=", engine_.context(),
               " tile=", vision ? vision->tile : 0, " tile_rows=", prompts_.tile_rows(),
               " image_token=", prompts_.image_token(),
               " vision=", vision ? engine_.image_encoder()->backend_name() : "none",
               " decoder=", engine_.backends().decoder->name(), " pixels=1 lanes=", kMaxLanes));
}

}  // namespace vknn
