#include "protocol.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/parse.h"
#include "engine/alignment.h"
#include "engine/logprobs.h"

namespace vknn {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr size_t kMaxKeyLength = 64;
constexpr int kMaxCrops = 4;  // a side
constexpr size_t kMaxMaskBytes = 1 << 17;
constexpr size_t kMaxPixelBytes = size_t{128} << 20;  // more than two frames of 16 megapixels

using LevelTable = float[3 * 256];

using Words = std::vector<std::string_view>;

std::vector<int> parse_each_id(const Words& words) {
    std::vector<int> ids;
    for (const std::string_view word : words) ids.push_back(parse_int("a token id", word));
    return ids;
}

std::string parse_key(std::string_view key) {
    const auto plain = [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z'); };
    if (key.size() > kMaxKeyLength || !std::all_of(key.begin(), key.end(), plain)) {
        throw Error(Fault::request, "a tile's key is at most ", kMaxKeyLength,
                    " digits and small letters, not ", excerpt(key));
    }
    return std::string(key);
}

// Reads the key=value words after the command's name. `other` takes those that are not the
// prompt's.
template <class Other>
Prompt parse_fields(const Words& words, const Other& other) {
    Prompt prompt;
    for (auto word = words.begin() + 1; word != words.end(); ++word) {
        const size_t equals = word->find('=');
        const std::string_view key =
            equals == std::string_view::npos ? "" : word->substr(0, equals);
        const std::string_view value = word->substr(equals + 1);
        if (key == "ids") {
            prompt.ids = parse_each_id(split(value, ","));
        } else if (key == "tiles") {
            for (const std::string_view tile : split(value, ","))
                prompt.tiles.push_back(parse_key(tile));
        } else if (!other(key, value)) {
            throw Error(Fault::request, "unknown field ", excerpt(*word));
        }
    }
    if (prompt.ids.empty()) throw Error(Fault::request, "there are no ids");
    return prompt;
}

// As in "5:-100,7:2.5".
std::map<int, float> parse_bias(std::string_view text) {
    std::map<int, float> bias;
    for (const std::string_view pair : split(text, ",")) {
        const Words parts = split(pair, ":");
        if (parts.size() != 2)
            throw Error(Fault::request, "a bias is ID:VALUE, not ", excerpt(pair));
        bias[parse_int("a token id", parts[0])] = parse_real("a bias", parts[1], -100, 100);
    }
    return bias;
}

// As in "5,6;7", with a gap for each semicolon.
std::vector<int> parse_prediction(std::string_view text) {
    std::vector<int> prediction;
    for (const std::string_view piece : split(text, ";")) {
        if (!prediction.empty()) prediction.push_back(kGap);
        for (const int id : parse_each_id(split(piece, ","))) prediction.push_back(id);
    }
    return prediction;
}

Turn parse_turn(const Words& words) {
    Turn turn;
    turn.prompt = parse_fields(words, [&](std::string_view key, std::string_view value) {
        if (key == "max_tokens") {
            turn.max_tokens = parse_int(key, value);
        } else if (key == "masked") {
            turn.masked = parse_int(key, value, 0, 1) == 1;
        } else if (key == "endless") {
            turn.endless = parse_int(key, value, 0, 1) == 1;
        } else if (key == "drafts") {
            turn.drafts = parse_int(key, value, 0, 1) == 1;
        } else if (key == "prediction") {
            turn.prediction = parse_prediction(value);
        } else if (key == "logprobs") {
            turn.top_logprobs = parse_int(key, value, 0, kMaxTopLogprobs);
        } else if (key == "logit_bias") {
            turn.sampling.penalties.bias = parse_bias(value);
        } else {
            return parse_sampling(key, value, turn.sampling);
        }
        return true;
    });
    return turn;
}

Score parse_score(const Words& words) {
    Score score;
    score.prompt = parse_fields(words, [&](std::string_view key, std::string_view value) {
        if (key == "margin") {
            score.margin = parse_real("the margin", value, 0, 1000);
            return true;
        }
        if (key != "answers") return false;
        for (const std::string_view answer : split(value, ";")) {
            score.answers.push_back(parse_each_id(split(answer, ",")));
        }
        return true;
    });
    const auto empty = [](const std::vector<int>& answer) { return answer.empty(); };
    if (score.answers.empty() || std::any_of(score.answers.begin(), score.answers.end(), empty)) {
        throw Error(Fault::request, "there are no answers, or one has no ids");
    }
    return score;
}

Tile parse_tile(const Words& words) {
    const size_t bytes = parse_int("a tile's size", words[2]);
    Tile tile = {parse_key(words[1]), bytes, {}};
    if (words.size() == 5) {
        tile.picture.crop_rows = parse_int("the rows of crops", words[3], 1, kMaxCrops);
        tile.picture.crop_cols = parse_int("the columns of crops", words[4], 1, kMaxCrops);
    }
    return tile;
}

Pixels parse_pixels(const Words& words) {
    const size_t bytes = parse_int("a tile's size", words[2]);
    return {parse_key(words[1]), bytes, parse_int("a tile's width", words[3]),
            parse_int("a tile's height", words[4]), parse_int("a tile's frames", words[5])};
}

std::optional<Command> parse_after_handshake(const Words& words) {
    const std::string_view name = words[0];
    const size_t arguments = words.size() - 1;
    if (name == "turn") return parse_turn(words);
    if (name == "score") return parse_score(words);
    if (name == "logits") return Logits{parse_fields(words, [](auto, auto) { return false; })};
    if (name == "tile" && (arguments == 2 || arguments == 4)) return parse_tile(words);
    if (name == "pixels" && arguments == 5) return parse_pixels(words);
    if (name == "rows" && arguments == 1) return TileRows{parse_key(words[1])};
    if (name == "mask" && arguments == 1) {
        return Mask{TokenMask(parse_whole("a mask's size", words[1], 0, kMaxMaskBytes))};
    }
    if (name == "report" && arguments == 0) return ReportStats();
    if (name == "cancel" && arguments == 0) return Cancel();
    return std::nullopt;
}

Command parse_or_throw(std::string_view line, bool greeted) {
    const Words words = split(line, kBlanks);
    if (words.empty()) throw Error(Fault::request, "the line is empty");
    const std::string_view name = words[0];
    if (name[0] >= '0' && name[0] <= '9') return Append{parse_each_id(words)};
    if (name == "i") {
        if (words.size() == 1) return TileFile();
        // The path is the rest of the line, with its spaces.
        return TileFile{std::string(words[1].data(), words.back().data() + words.back().size())};
    }
    if (name == "hello" && words.size() == 2) {
        return Hello{parse_int("the protocol version", words[1], 1)};
    }
    if (std::optional<Command> command = greeted ? parse_after_handshake(words) : std::nullopt) {
        return std::move(*command);
    }
    throw Error(Fault::request, "unknown command ", excerpt(line));
}

}  // namespace

bool Pixels::has_right_size() const {
    const double levels = 3.0 * width * height * frames;  // too many for an integer, perhaps
    return levels > 0 && bytes <= kMaxPixelBytes &&
           static_cast<double>(bytes) == sizeof(LevelTable) + levels;
}

Picture Pixels::normalised() const {
    if (!has_right_size() || payload.size() != bytes) {
        throw Error(Fault::request, "a tile's bytes must be a table of ", sizeof(LevelTable),
                    " and then 3 a pixel, and at most ", kMaxPixelBytes);
    }
    LevelTable table;
    std::memcpy(table, payload.data(), sizeof table);
    return Picture::of_levels(&payload[sizeof table], table, height, width, frames);
}

int take_lane(std::string_view& line) {
    static_assert(kMaxLanes <= 10);
    const int lane = line.size() > 3 && line[0] == '@' && line[2] == ' ' ? line[1] - '0' : 0;
    if (lane < 1 || lane >= kMaxLanes) return 0;
    line.remove_prefix(3);
    return lane;
}

Command parse_command(std::string_view line, bool greeted) {
    try {
        return parse_or_throw(line, greeted);
    } catch (const Error& error) {
        return Malformed{error.what()};
    }
}

const char* error_code(Fault fault) {
    switch (fault) {
        case Fault::usage:
        case Fault::request: return "request";
        case Fault::context: return "context";
        case Fault::model: return "model";
        case Fault::backend: break;
    }
    return "backend";
}

std::vector<int> parse_ids(std::string_view line) { return parse_each_id(split(line, kBlanks)); }

bool parse_sampling(std::string_view key, std::string_view value, Sampling& sampling) {
    if (key == "temp") {
        sampling.temperature = parse_real("the temperature", value, 0, 1000);
    } else if (key == "top_k") {
        sampling.top_k = parse_int("top-k", value);
    } else if (key == "top_p") {
        sampling.top_p = parse_real("top-p", value, 0, 1);
    } else if (key == "min_p") {
        sampling.min_p = parse_real("min-p", value, 0, 1);
    } else if (key == "repetition_penalty") {
        sampling.penalties.repetition = parse_real("the repetition penalty", value, 0, 10);
        if (sampling.penalties.repetition < 0.1F) {
            throw Error(Fault::request, "the repetition penalty must be at least 0.1");
        }
    } else if (key == "presence_penalty") {
        sampling.penalties.presence = parse_real("the presence penalty", value, -2, 2);
    } else if (key == "frequency_penalty") {
        sampling.penalties.frequency = parse_real("the frequency penalty", value, -2, 2);
    } else if (key == "seed") {
        sampling.seed = parse_whole("the seed", value, 0, UINT64_MAX);
    } else {
        return false;
    }
    return true;
}

}  // namespace vknn
