#pragma once

#include <utility>

#include "text/tokenizer.h"

namespace vknn {

// From an answer's tokens to its text, in whole characters.
class AnswerStream {
public:
    AnswerStream(const Tokenizer& tokenizer, bool spells_special_tokens)
        : tokenizer_(tokenizer), spells_special_tokens_(spells_special_tokens) {}

    // The chat template supplies the leading space, so that goes.
    Text push(int token) {
        if (tokenizer_.is_special(token) && !spells_special_tokens_) return {};
        Text piece = utf8_.push(tokenizer_.spelling(token));
        if (!piece.empty() && !std::exchange(has_begun_, true) && piece[0] == ' ')
            piece.erase(0, 1);
        return piece;
    }

private:
    const Tokenizer& tokenizer_;
    bool spells_special_tokens_;
    Utf8Stream utf8_;
    bool has_begun_ = false;
};

}  // namespace vknn
