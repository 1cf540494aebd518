// Shows what the runner makes of text and pictures, for the tests to compare with the host.
//
//   probe MODEL
//
// Each line is a command and its words, and gets one line back. Text and bytes are in hexadecimal,
// after an x.
#include <iostream>
#include <sstream>

#include "api/prompting.h"
#include "base/error.h"
#include "image/picture_file.h"
#include "text/answer_stream.h"

namespace vknn {
namespace {

int number(std::istream& in) {
    int value = 0;
    in >> value;
    return value;
}

std::string bytes(std::istream& in) {
    std::string word;
    in >> word;
    std::string result;
    const auto digit = [&](size_t i) {
        return word[i] <= '9' ? word[i] - '0' : word[i] - 'a' + 10;
    };
    for (size_t i = 1; i < word.size(); i += 2)
        result += static_cast<char>(digit(i) << 4 | digit(i + 1));
    return result;
}

Text text(std::istream& in) { return from_utf8(bytes(in)).value(); }

template <class Values>
void print_bytes(const Values& values) {
    std::string word = " x";
    const auto* at = reinterpret_cast<const uint8_t*>(values.data());
    for (size_t i = 0; i < values.size() * sizeof values[0]; ++i) {
        word += "0123456789abcdef"[at[i] >> 4];
        word += "0123456789abcdef"[at[i] & 15];
    }
    std::cout << word;
}

Text prompt(const api::Prompting& model, std::istream& in) {
    const Text system = text(in);
    std::vector<Exchange> exchanges(number(in));
    for (Exchange& each : exchanges) {
        each.pictures.resize(number(in));
        for (PictureRun& picture : each.pictures) picture = {number(in), number(in), number(in)};
        each.question = text(in);
        each.answer = text(in);
    }
    return model.chat_template.render(system, exchanges);
}

void tile(const Tiler& tiler, std::istream& in) {
    const int split = number(in);
    const int context = number(in);
    for (const Tiling& part : tiler.tile(parse_picture(bytes(in)), split != 0, context)) {
        std::cout << ' ' << part.rows << ' ' << part.cols;
        for (const Rgb& each : part.tiles) {
            std::cout << ' ' << each.width << ' ' << tiler.tokens_of(each);
            print_bytes(each.bytes);
        }
    }
}

void run(const api::Prompting& model, const std::string& command, std::istream& in) {
    if (command == "encode" || command == "prompt") {
        for (const int id :
             model.tokenizer.encode(command == "encode" ? text(in) : prompt(model, in)))
            std::cout << ' ' << id;
    } else if (command == "stream") {
        AnswerStream stream(model.tokenizer, number(in) != 0);
        for (int id = 0; in >> id;) print_bytes(to_utf8(stream.push(id)));
    } else if (command == "tile") {
        tile(*model.tiler, in);
    } else if (command == "normalise") {
        print_bytes(model.tiler->normalised(parse_picture(bytes(in))).pixels);
    } else if (command == "parse") {
        print_bytes(parse_picture(bytes(in)).bytes);
    } else if (command == "flatten") {
        const int width = number(in);
        const int height = number(in);
        const std::string rgba = bytes(in);
        const auto* pixels = reinterpret_cast<const uint8_t*>(rgba.data());
        print_bytes(to_rgb({pixels, width, height, size_t{4} * width, 4}).bytes);
    }
}

}  // namespace
}  // namespace vknn

int main(int /*count*/, char** arguments) {
    std::ios::sync_with_stdio(false);
    const vknn::Mapping mapping = vknn::Mapping::of_file(arguments[1]);
    const vknn::ModelFile file(mapping);
    const vknn::api::Prompting model(file);
    for (std::string line, command; std::getline(std::cin, line); std::cout << std::endl) {
        std::istringstream in(line);
        in >> command;
        vknn::run(model, command, in);
    }
}
