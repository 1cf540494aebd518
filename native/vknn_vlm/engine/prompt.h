// From a prompt's ids and the keys of its tiles to the tokens that the engine takes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "engine/image_cache.h"

namespace vknn {

struct Prompt {
    std::vector<int> ids;
    std::vector<std::string> tiles;  // whose rows its image tokens take, in order
};

// The tiles of a prompt that lacks some, kept safe from eviction. A missing one is null.
using HeldTiles = std::map<std::string, Image>;

// The keys of the missing ones, each once, in the prompt's order.
std::vector<std::string> missing_tiles(const Prompt& prompt, const HeldTiles& held);

class PromptResolver {
public:
    // `image_token` stands in for the model's own.
    explicit PromptResolver(const Engine& engine, std::optional<int> image_token = std::nullopt);

    int image_token() const { return image_token_; }  // -1 for a text model
    int tile_rows() const { return tile_rows_; }      // 0 for a text model
    ImageCache& tiles() { return tiles_; }

    // Throws unless `ids` match `images`, and leave room for an answer beside `other_tokens`.
    void append(Tokens& tokens, const std::vector<int>& ids, const std::vector<Image>& images,
                size_t other_tokens) const;

    // Takes the tiles from the cache, or else from `held`, and checks as `append` does. If some are
    // in neither it returns nothing, and `held` is then this prompt's. Otherwise `held` is emptied.
    std::optional<Tokens> resolve(const Prompt& prompt, HeldTiles& held, size_t other_tokens = 0);

private:
    void check(const std::vector<int>& ids, const std::vector<Image>& images,
               size_t other_tokens) const;

    const Engine& engine_;
    int image_token_;
    int tile_rows_;
    ImageCache tiles_;
};

}  // namespace vknn
