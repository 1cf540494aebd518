#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "protocol.h"

namespace vknn {

// Where a command stands: its lane, and its number among all commands.
struct Ticket {
    int lane = 0;
    uint64_t number = 0;
};

struct Delivery {
    Ticket ticket;
    Command command;
};

// Commands from standard input. They are read on a thread of their own, so that a cancel is seen
// during the work that it cancels, and the next tile arrives while this one is encoded.
class Inbox {
public:
    // The reading thread's body: returns at the end of input. `on_greeting` is called once, as the
    // first handshake arrives.
    void read_all(int tile_side, const std::function<void()>& on_greeting);

    // The oldest command that is not for a `busy` lane, if one has come.
    std::optional<Delivery> take(std::bitset<kMaxLanes> busy);

    // A turn's next mask, if it has come, and the turn has not been cancelled.
    std::optional<TokenMask> take_mask(Ticket turn);

    // Whether a cancel has come in behind that command, on its lane.
    bool cancelled(Ticket ticket) const { return cancelled_through_[ticket.lane] >= ticket.number; }

    bool has_ended() const { return ended_; }

    // How often anything has come in, and a wait until that is more than `seen`.
    uint64_t arrivals() const { return arrivals_; }
    void wait_for_arrival(uint64_t seen);

private:
    void push(Delivery delivery);

    template <class Change>
    void update(const Change& change) {
        const std::scoped_lock lock(mutex_);
        change();
        ++arrivals_;
        changed_.notify_all();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Delivery> queue_;
    std::array<size_t, kMaxLanes> queued_ = {};
    // Apart from the queue, in which tiles could be ahead of them.
    std::array<std::deque<TokenMask>, kMaxLanes> masks_;
    std::array<std::atomic<uint64_t>, kMaxLanes> cancelled_through_ = {};
    std::atomic<bool> ended_{false};
    std::atomic<uint64_t> arrivals_{0};
};

}  // namespace vknn
