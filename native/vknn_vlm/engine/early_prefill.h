// Prefills the beginning of a prompt while its later tiles are still being encoded.
#pragma once

#include <limits>
#include <utility>

#include "engine/prompt.h"

namespace vknn {

class EarlyPrefill {
public:
    // What it adds to the figures of the turn that follows.
    struct Totals {
        int cached = std::numeric_limits<int>::max();  // before it began, if it did
        int tokens = 0;
        double ms = 0;
    };

    // The prompt's ids must have been checked.
    EarlyPrefill(Prompt prompt, int image_token)
        : prompt_(std::move(prompt)), image_token_(image_token) {}

    bool is_for(const Prompt& prompt) const {
        return prompt.ids == prompt_.ids && prompt.tiles == prompt_.tiles;
    }
    const Totals& totals() const { return totals_; }

    // Prefills a chunk of what precedes the first missing tile. False if none of that is left.
    bool advance(Engine& engine, Sequence& sequence, const HeldTiles& tiles,
                 const CancelCheck& check_cancel);

private:
    Tokens ready_prefix(const HeldTiles& tiles, bool mrope) const;

    Prompt prompt_;
    int image_token_;
    size_t started_ = 0;  // how many tokens the sequence has been given
    Totals totals_;
};

}  // namespace vknn
