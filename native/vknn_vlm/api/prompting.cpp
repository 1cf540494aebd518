#include "api/prompting.h"

#include "base/error.h"
#include "base/parse.h"

namespace vknn::api {
namespace {

constexpr int kVersion = 1;

Text checked_question(const ModelFile& file) {
    if (!file.has_value("standalone.version")) {
        throw Error(Fault::model,
                    "it lacks the tokenizer's tables; convert it again with `vlmhost convert`");
    }
    if (file.integer("standalone.version", 1, INT32_MAX) > kVersion)
        throw Error(Fault::model, "it is from a newer vlmhost; build the runner with that one");
    if (file.has_value("standalone.refusal")) {
        throw Error(Fault::model, "only vlmhost can prompt it, since ",
                    printable(file.text("standalone.refusal")), "; ask it with `vlmhost ask`");
    }
    return from_utf8(file.text("standalone.question")).value_or(Text());
}

}  // namespace

Preset::Preset(const ModelFile& file)
    : question(checked_question(file)),
      max_tokens(file.integer("standalone.max_tokens", 1, INT32_MAX)),
      precision(
          static_cast<Precision>(file.choice("standalone.precision", {"low", "normal", "high"}))),
      always_splits(file.integer("standalone.always_split", 0, 1) != 0),
      spells_special_tokens(file.integer("standalone.special_tokens", 0, 1) != 0),
      follows_instructions(file.integer("standalone.follows_instructions", 0, 1) != 0) {}

Prompting::Prompting(const ModelFile& file)
    : preset(file),
      unicode(file),
      tokenizer(file, unicode),
      chat_template(file, unicode),
      end_tokens(read_decoder_config(file).end_tokens) {
    if (const std::optional<VisionConfig> vision = read_vision_config(file))
        tiler.emplace(file, *vision);
}

}  // namespace vknn::api
