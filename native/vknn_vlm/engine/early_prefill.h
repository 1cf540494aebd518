// Prefills the beginning of a prompt while its later tiles are still being encoded.
#pragma once

#include <limits>
#include <map>
#include <string>
#include <utility>

#include "engine/engine.h"
#include "protocol.h"

namespace vknn {

using HeldTiles = std::map<std::string, Image>;  // one that has yet to come is null

class HeadStart {
public:
    // What it adds to the figures of the turn that follows.
    struct Gain {
        int cached = std::numeric_limits<int>::max();  // before the head start, if there was one
        int tokens = 0;
        double ms = 0;
    };

    // The prompt's ids must have been checked.
    HeadStart(Prompt prompt, int image_token)
        : prompt_(std::move(prompt)), image_token_(image_token) {}

    bool is_for(const Prompt& prompt) const {
        return prompt.ids == prompt_.ids && prompt.tiles == prompt_.tiles;
    }
    const Gain& gain() const { return gain_; }

    // Prefills a chunk of what precedes the first missing tile. False if none of that is left.
    bool advance(Engine& engine, Sequence& sequence, const HeldTiles& tiles,
                 const CancelCheck& check_cancel);

private:
    Tokens known_part(const HeldTiles& tiles, bool mrope) const;

    Prompt prompt_;
    int image_token_;
    size_t started_ = 0;  // how many tokens the sequence has been given
    Gain gain_;
};

}  // namespace vknn
