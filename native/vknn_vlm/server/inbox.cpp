#include "server/inbox.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/streams.h"

namespace vknn {
namespace {

constexpr size_t kMaxQueued = 8;  // on each lane
constexpr size_t kMaxMasks = 64;  // more than a client that keeps to the protocol can be ahead

// Takes in the bytes that follow some commands' lines. False at the end of input.
bool read_payload(Input& input, Command& command, int tile_side) {
    if (auto* mask = std::get_if<Mask>(&command))
        return input.bytes(mask->bits.data(), mask->bits.size());
    if (auto* pixels = std::get_if<Pixels>(&command)) {
        if (pixels->has_right_size()) pixels->payload.resize(pixels->bytes);
        return input.bytes(pixels->payload.empty() ? nullptr : pixels->payload.data(),
                           pixels->bytes);
    }
    auto* tile = std::get_if<Tile>(&command);
    if (!tile) return true;
    tile->picture.height = tile->picture.width = tile_side;
    std::vector<float>& pixels = tile->picture.pixels;
    const size_t floats = tile->picture.views() * tile->picture.view_floats();
    if (tile->bytes == floats * sizeof(float)) pixels.resize(floats);
    return input.bytes(pixels.empty() ? nullptr : pixels.data(), tile->bytes);
}

}  // namespace

void Inbox::read_all(int tile_side, const std::function<void()>& on_greeting) {
    Input input;
    bool greeted = false;
    uint64_t received = 0;
    for (std::string line; input.line(line);) {
        std::string_view rest = line;
        const int lane = greeted ? take_lane(rest) : 0;
        Command command = line.size() > Input::kMaxLine
                              ? Malformed{"the line is longer than 16 MiB"}
                              : parse_command(rest, greeted);
        if (!read_payload(input, command, tile_side)) break;
        if (std::holds_alternative<Hello>(command) && !std::exchange(greeted, true)) on_greeting();
        // The masks that follow a turn's last token are never used.
        if (std::holds_alternative<Turn>(command)) update([&] { masks_[lane].clear(); });

        if (std::holds_alternative<Cancel>(command)) {
            update([&] { cancelled_through_[lane] = received; });
        } else if (auto* mask = std::get_if<Mask>(&command)) {
            update([&] {
                if (masks_[lane].size() < kMaxMasks) masks_[lane].push_back(std::move(mask->bits));
            });
        } else {
            push({{lane, ++received}, std::move(command)});
        }
    }
    update([&] { ended_ = true; });
}

void Inbox::push(Delivery delivery) {
    std::unique_lock lock(mutex_);
    size_t& queued = queued_[delivery.ticket.lane];
    changed_.wait(lock, [&] { return queued < kMaxQueued; });
    ++queued;
    queue_.push_back(std::move(delivery));
    ++arrivals_;
    changed_.notify_all();
}

std::optional<Delivery> Inbox::take(std::bitset<kMaxLanes> busy) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(queue_.begin(), queue_.end(),
                                    [&](const Delivery& each) { return !busy[each.ticket.lane]; });
    if (found == queue_.end()) return std::nullopt;
    Delivery delivery = std::move(*found);
    queue_.erase(found);
    --queued_[delivery.ticket.lane];
    changed_.notify_all();
    return delivery;
}

std::optional<TokenMask> Inbox::take_mask(Ticket turn) {
    const std::scoped_lock lock(mutex_);
    // After a cancel, the mask may be the next turn's.
    std::deque<TokenMask>& masks = masks_[turn.lane];
    if (cancelled(turn) || masks.empty()) return std::nullopt;
    TokenMask mask = std::move(masks.front());
    masks.pop_front();
    return mask;
}

void Inbox::wait_for_arrival(uint64_t seen) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return arrivals_ != seen; });
}

}  // namespace vknn
