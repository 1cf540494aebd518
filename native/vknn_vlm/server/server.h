// The command loop. Between two steps of the engine it admits new turns, and retires finished ones.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "engine/image_cache.h"
#include "options.h"
#include "engine/early_prefill.h"
#include "server/inbox.h"
#include "server/outbox.h"

namespace vknn {

class Server {
public:
    Server(Engine& engine, const Options& options, Inbox& inbox, Outbox& outbox);

    // Answers commands until the input ends.
    void run();

private:
    struct Lane {
        Ticket ticket;                 // of its latest command
        std::string prefix;            // of its replies
        Sequence* sequence = nullptr;  // made for its first prompt
        bool busy = false;             // with a turn or a score, which the steps advance
        std::optional<Score> score;
        // The tiles of a prompt that lacked some, so that other lanes' tiles cannot evict them
        // before it is sent again.
        HeldTiles held;
        std::optional<HeadStart> head_start;  // on that prompt
        HeadStart::Gain gain;                 // of the latest prompt that had all its tiles
    };

    bool admit();
    bool advance(bool input_ended);
    void step(const std::vector<Lane*>& lanes);
    bool advance_head_start();
    void retire(Lane& lane);
    template <class Work>
    void attempt(Lane& lane, const Work& work);
    std::bitset<kMaxLanes> busy_lanes() const;

    void handle(Lane& lane, const Malformed& command);
    void handle(Lane& lane, const TileFile& command);
    void handle(Lane& lane, const Append& command);
    void handle(Lane& lane, const Hello& command);
    void handle(Lane& lane, const Tile& command);
    void handle(Lane& lane, const Pixels& command);
    void handle(Lane& lane, const Turn& command);
    void handle(Lane& lane, const Logits& command);
    void handle(Lane& lane, const Score& command);
    void handle(Lane& lane, const TileRows& command);
    void handle(Lane& lane, const ReportStats& command);
    // The inbox acts on these two itself, and never queues them.
    void handle(Lane& /*lane*/, const Cancel& /*command*/) {}
    void handle(Lane& /*lane*/, const Mask& /*command*/) {}

    const VisionConfig& vision() const;
    Sequence& sequence_of(Lane& lane);
    CancelCheck cancel_check(const Lane& lane) const;
    Image encode(const Lane& lane, const Picture& picture);
    void cache_tile(const Lane& lane, const std::string& key, const Picture& picture);
    std::optional<Tokens> resolve(Lane& lane, const Prompt& prompt, size_t other_tokens = 0);
    void check(const std::vector<int>& ids, const std::vector<Image>& images,
               size_t other_tokens) const;

    void reply(const Lane& lane, std::string_view line, std::string_view payload = {});
    void refuse(const Lane& lane, std::string_view kind, std::string_view reason);
    void send_tokens();

    Engine& engine_;
    Inbox& inbox_;
    Outbox& outbox_;
    std::array<Lane, kMaxLanes> lanes_;
    std::string unsent_tokens_;  // a step's tokens go out in one write, which wakes the host once
    int image_token_;            // -1 for a text model
    int tile_rows_;              // 0 for a text model
    std::vector<int> end_tokens_;
    bool verbose_;
    bool greeted_ = false;
    ImageCache images_;

    // The base protocol's state. After a handshake the host holds the conversation instead.
    int max_tokens_;
    Sampler sampler_;
    Tokens conversation_;
    std::vector<Image> waiting_;  // for the image tokens of the next turn
};

}  // namespace vknn
