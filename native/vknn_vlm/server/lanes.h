// The commands that follow a handshake, in which the client holds the conversations. Each lane
// has a sequence, and one step of the engine advances all that are busy.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "engine/early_prefill.h"
#include "engine/prompt.h"
#include "server/inbox.h"
#include "server/replies.h"

namespace vknn {

class Lanes {
public:
    struct Lane {
        Ticket ticket;                 // of its latest command
        Sequence* sequence = nullptr;  // made for its first prompt
        bool busy = false;             // with a turn or a score, which the steps advance
        std::optional<Score> score;
        HeldTiles held;                             // of a prompt that got NEED
        std::optional<EarlyPrefill> early_prefill;  // of that prompt
        EarlyPrefill::Totals prefilled;             // for the latest prompt that had all its tiles

        int number() const { return ticket.lane; }
    };

    Lanes(Engine& engine, PromptResolver& prompts, Inbox& inbox, Replies& replies,
          std::vector<int> end_tokens, bool verbose);

    // The lane that now carries out this ticket's command.
    Lane& assign(Ticket ticket);
    std::bitset<kMaxLanes> busy() const;
    Sequence& sequence_of(Lane& lane);
    CancelCheck cancel_check(const Lane& lane) const;

    void cache_tile(Lane& lane, const std::string& key, Picture picture);
    void start_turn(Lane& lane, const Turn& command);
    void start_score(Lane& lane, const Score& command);
    void send_logits(Lane& lane, const Logits& command);
    void send_rows(Lane& lane, const TileRows& command);

    // Takes the busy lanes one step further. False if none can go on without more input.
    bool advance(bool input_ended);

private:
    void step(const std::vector<Lane*>& lanes);
    bool advance_early_prefill();
    void retire(Lane& lane);
    std::optional<Tokens> resolve(Lane& lane, const Prompt& prompt, size_t other_tokens = 0);

    Engine& engine_;
    PromptResolver& prompts_;
    Inbox& inbox_;
    Replies& replies_;
    std::vector<int> end_tokens_;
    bool verbose_;
    std::array<Lane, kMaxLanes> lanes_;
};

}  // namespace vknn
