#include "engine/prompt.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace vknn {

std::vector<std::string> missing_tiles(const Prompt& prompt, const HeldTiles& held) {
    std::vector<std::string> missing;
    std::set<std::string_view> seen;
    for (const std::string& key : prompt.tiles) {
        if (!held.at(key) && seen.insert(key).second) missing.push_back(key);
    }
    return missing;
}

PromptResolver::PromptResolver(const Engine& engine, std::optional<int> image_token)
    : engine_(engine),
      image_token_(engine.vision() ? image_token.value_or(engine.vision()->image_token) : -1),
      tile_rows_(engine.vision() ? engine.vision()->rows() : 0),
      // Every tile of a prompt that fits the context then fits the cache too, with some to spare
      // for those that are sent ahead.
      tiles_(engine.context() + 4 * tile_rows_) {}

void PromptResolver::append(Tokens& tokens, const std::vector<int>& ids,
                            const std::vector<Image>& images, size_t other_tokens) const {
    check(ids, images, other_tokens);
    append_prompt(tokens, ids, image_token_, images, engine_.decoder().mrope);
}

std::optional<Tokens> PromptResolver::resolve(const Prompt& prompt, HeldTiles& held,
                                              size_t other_tokens) {
    HeldTiles earlier = std::exchange(held, {});
    std::vector<Image> images;
    for (const std::string& key : prompt.tiles) {
        const Image cached = tiles_.find(key);
        images.push_back(cached ? cached : earlier[key]);
    }
    if (std::find(images.begin(), images.end(), nullptr) != images.end()) {
        check(prompt.ids, images, other_tokens);
        for (size_t i = 0; i < images.size(); ++i) held[prompt.tiles[i]] = images[i];
        return std::nullopt;
    }
    Tokens tokens;
    append(tokens, prompt.ids, images, other_tokens);
    return tokens;
}

// A missing image is null. It counts as one tile, unless tiles have any size.
void PromptResolver::check(const std::vector<int>& ids, const std::vector<Image>& images,
                           size_t other_tokens) const {
    engine_.decoder().check_ids(ids);
    const size_t wanted = std::count(ids.begin(), ids.end(), image_token_);
    size_t rows = 0;
    bool exact = true;
    for (const Image& image : images) {
        const bool unknown = !image && engine_.vision() && engine_.vision()->is_dynamic();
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

}  // namespace vknn
