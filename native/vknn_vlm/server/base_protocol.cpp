#include "server/base_protocol.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/mapping.h"
#include "base/parse.h"

namespace vknn {
namespace {

// Its pixels are left empty unless the file has exactly the size of a tile.
Picture read_tile(const std::string& path, int side) {
    const Mapping file = Mapping::of_file(path);
    Picture picture = {{}, side, side};
    if (file.bytes().size() == picture.view_floats() * sizeof(float)) {
        picture.pixels.resize(picture.view_floats());
        std::memcpy(picture.pixels.data(), file.data(), file.bytes().size());
    }
    return picture;
}

}  // namespace

BaseProtocol::BaseProtocol(Engine& engine, const PromptResolver& prompts, Generation generation)
    : engine_(engine), prompts_(prompts), generation_(std::move(generation)) {
    generation_.speculation.emplace();
}

void BaseProtocol::load_tile(const TileFile& command, const CancelCheck& check_cancel) {
    discard_tile();
    try {
        const int side = engine_.required_vision().tile;
        tiles_ = {engine_.encode(read_tile(command.path, side), check_cancel)};
    } catch (const Error& error) {
        throw Error(Fault::request, "cannot use ", excerpt(command.path), ": ", error.what());
    }
}

void BaseProtocol::answer(const Append& command, Sequence& sequence, std::function<void(int)> emit,
                          const CancelCheck& check_cancel) {
    std::vector<Image> images = std::exchange(tiles_, {});
    const std::vector<int>& ids = command.ids;
    if (std::find(ids.begin(), ids.end(), prompts_.image_token()) == ids.end()) images.clear();
    Tokens prompt = conversation_;
    prompts_.append(prompt, ids, images, conversation_.size());

    generation_.emit = std::move(emit);
    const Outcome outcome = engine_.generate(sequence, prompt, generation_, check_cancel);
    generation_.sampler = sequence.sampler();  // --seed seeds the whole conversation, not each turn
    if (outcome.finish == Finish::context) {
        throw Error(Fault::context, "the context of ", engine_.context(), " tokens is full");
    }
    conversation_ = sequence.tokens();
}

}  // namespace vknn
