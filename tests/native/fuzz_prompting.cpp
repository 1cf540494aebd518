// libFuzzer harness: any model file's tables are either refused with an Error, or are safe to use
// on any text. The text is the end of the input.
#include <cstdint>
#include <vector>

#include "api/prompting.h"
#include "base/error.h"
#include "text/answer_stream.h"
#include "text/choices.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace vknn;
    const std::vector<char> aligned(data, data + size);
    const std::string_view bytes(aligned.data(), size);
    const std::string_view tail = bytes.substr(size - std::min<size_t>(size, 200));
    const Text text = from_utf8(tail).value_or(Utf8Stream().push(tail));
    try {
        const ModelFile file(bytes);
        const api::Prompting model(file);
        Exchange exchange = {{}, text, text};
        for (const Tiling& part :
             model.tiler ? model.tiler->tile(Rgb(5, 3), true, 99) : std::vector<Tiling>())
            exchange.pictures.push_back(
                {part.rows, part.cols, model.tiler->tokens_of(part.tiles[0])});
        AnswerStream stream(model.tokenizer, false);
        for (const int id :
             model.tokenizer.encode(model.chat_template.render(text, {exchange, exchange})))
            stream.push(id);
        const Choices choices({text, U"a", U"\u03A3"}, text, size % 2 == 0, model.tokenizer,
                              model.unicode, model.end_tokens);
    } catch (const Error&) {
        return 0;
    }
    return 0;
}
