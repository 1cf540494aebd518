// Puts a prompt together from the fixed pieces that conversion has found in the chat template.
#pragma once

#include <string>
#include <vector>

#include "text/unicode.h"

namespace vknn {

// A picture as a prompt needs it: its grid of tiles, which is 0 by 0 unless it is split.
struct PictureRun {
    int rows;
    int cols;
    int tile_tokens;
};

// A question, whose pictures come before its text, and the answer to it.
struct Exchange {
    std::vector<PictureRun> pictures;
    Text question;
    Text answer = {};
};

class ChatTemplate {
public:
    ChatTemplate(const ModelFile& file, const Unicode& unicode) : file_(file), unicode_(unicode) {}

    // Up to where the last question's answer begins. An empty `system` is none.
    Text render(TextView system, const std::vector<Exchange>& exchanges) const;

private:
    Text piece(const std::string& name) const;
    Text trimmed(const std::string& place, TextView text) const;
    Text run_of(const PictureRun& picture) const;

    const ModelFile& file_;
    const Unicode& unicode_;
};

}  // namespace vknn
