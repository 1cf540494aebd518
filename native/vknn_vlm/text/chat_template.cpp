// vlmhost/convert/standalone/template.py finds the pieces, and checks this way of joining them.
#include "text/chat_template.h"

#include "base/error.h"

namespace vknn {

Text ChatTemplate::render(TextView system, const std::vector<Exchange>& exchanges) const {
    Text prompt = system.empty() ? Text() : piece("system") + trimmed("system", system);
    std::string position = system.empty() ? "first" : "after_system";
    for (const Exchange& exchange : exchanges) {
        const std::string place = position + (exchange.pictures.empty() ? "" : "_pictures");
        prompt += piece(place);
        for (const PictureRun& picture : exchange.pictures) {
            const bool is_last = &picture == &exchange.pictures.back();
            prompt += run_of(picture) + piece(is_last ? "after_pictures" : "between_pictures");
        }
        prompt += trimmed(place, exchange.question);
        if (&exchange != &exchanges.back())
            prompt += piece("answer") + trimmed("answer", exchange.answer);
        position = "later";
    }
    return prompt + piece("end");
}

// An empty one is not stored.
Text ChatTemplate::piece(const std::string& name) const {
    const std::string key = "template." + name;
    if (!file_.has_value(key)) return {};
    const std::vector<int> symbols = file_.integers(key, 0, INT32_MAX);
    return {symbols.begin(), symbols.end()};
}

Text ChatTemplate::trimmed(const std::string& place, TextView text) const {
    const int sides = file_.integer_or_zero(concat("template.", place, ".trims"), 3);
    return Text(unicode_.stripped(text, (sides & 1) != 0, (sides & 2) != 0));
}

// The piece has one image token for each tile.
Text ChatTemplate::run_of(const PictureRun& picture) const {
    const char32_t image = special(file_.integer("vision.image_token", 0, INT32_MAX));
    Text run;
    for (const char32_t symbol : piece(concat("picture.", picture.rows, "x", picture.cols)))
        run.append(symbol == image ? picture.tile_tokens : 1, symbol);
    return run;
}

}  // namespace vknn
