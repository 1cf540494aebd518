#include "engine/early_prefill.h"

#include <algorithm>
#include <vector>

#include "base/stopwatch.h"

namespace vknn {

bool EarlyPrefill::advance(Engine& engine, Sequence& sequence, const HeldTiles& tiles,
                           const CancelCheck& check_cancel) {
    if (started_ == 0 || !sequence.is_generating()) {
        const Tokens ready = ready_prefix(tiles, engine.decoder().mrope);
        if (ready.size() <= started_) return false;
        engine.start(sequence, ready, std::nullopt);
        started_ = ready.size();
    }
    const Stopwatch clock;
    engine.step({&sequence}, check_cancel);
    totals_.ms += clock.ms();
    totals_.cached = std::min(totals_.cached, sequence.outcome().cached);
    if (!sequence.is_generating()) totals_.tokens = static_cast<int>(started_) - totals_.cached;
    return true;
}

Tokens EarlyPrefill::ready_prefix(const HeldTiles& tiles, bool mrope) const {
    std::vector<Image> images;
    int rows = 0;
    for (const std::string& key : prompt_.tiles) {
        const auto found = tiles.find(key);
        if (found == tiles.end() || !found->second) break;
        images.push_back(found->second);
        rows += found->second->rows();
    }
    std::vector<int> ids;
    for (const int id : prompt_.ids) {
        if (id == image_token_ && rows-- == 0) break;
        ids.push_back(id);
    }
    Tokens tokens;
    append_prompt(tokens, ids, image_token_, images, mrope);
    return tokens;
}

}  // namespace vknn
