// The base protocol, in which the runner holds the conversation and the flags hold the settings.
#pragma once

#include <functional>
#include <vector>

#include "engine/prompt.h"
#include "protocol.h"

namespace vknn {

class BaseProtocol {
public:
    // `generation` has the settings of every turn.
    BaseProtocol(Engine& engine, const PromptResolver& prompts, Generation generation);

    // Encodes the tile for the image tokens of the next turn.
    void load_tile(const TileFile& command, const CancelCheck& check_cancel);
    void discard_tile() { tiles_.clear(); }

    // If it throws, the conversation stays as it was.
    void answer(const Append& command, Sequence& sequence, std::function<void(int)> emit,
                const CancelCheck& check_cancel);

private:
    Engine& engine_;
    const PromptResolver& prompts_;
    Generation generation_;
    Tokens conversation_;
    std::vector<Image> tiles_;  // at most one
};

}  // namespace vknn
