// All that turns text and pictures into a model's input, from the keys that conversion writes.
#pragma once

#include <optional>
#include <vector>

#include "backend/operations.h"
#include "image/tiler.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace vknn::api {

// The defaults that the host has for this model.
struct Preset {
    // Throws a model error, with the reason, if the file cannot be prompted without the host.
    explicit Preset(const ModelFile& file);

    Text question;  // for pictures that come without one
    int max_tokens;
    Precision precision;
    bool always_splits;
    bool spells_special_tokens;
    bool follows_instructions;  // see Choices
};

struct Prompting {
    explicit Prompting(const ModelFile& file);
    Prompting(const Prompting&) = delete;
    Prompting& operator=(const Prompting&) = delete;

    Preset preset;
    Unicode unicode;
    Tokenizer tokenizer;
    ChatTemplate chat_template;
    std::vector<int> end_tokens;
    std::optional<Tiler> tiler;  // none for a text model
};

}  // namespace vknn::api
