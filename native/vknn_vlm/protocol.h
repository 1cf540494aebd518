// The commands of docs/protocol.md, parsed with no I/O.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "engine/prompt.h"
#include "engine/sampler.h"
#include "model/image_encoder.h"

namespace vknn {

// The newest. A client that asks for an older one gets that.
constexpr int kProtocolVersion = 2;

// Each lane carries out its commands in order, and the lanes run side by side.
constexpr int kMaxLanes = 8;

// The base protocol.
struct TileFile {
    std::string path;
};
struct Append {
    std::vector<int> ids;
};

// The handshake, and the commands that it allows.
struct Hello {
    int version = 0;
};
struct Tile {
    std::string key;
    size_t bytes = 0;
    Picture picture;  // the pixels follow the line; left empty if `bytes` is not their size
};
// A tile as 8-bit pixels. A table of normalised values, float32 [3][256], follows the line, and
// then uint8 [frames][height][width][3].
struct Pixels {
    std::string key;
    size_t bytes = 0;
    int width = 0;
    int height = 0;
    int frames = 0;
    std::vector<uint8_t> payload = {};  // left empty unless `has_right_size`

    bool has_right_size() const;
    Picture normalised() const;  // throws a request error unless `has_right_size`
};
struct Turn {
    Prompt prompt;
    int max_tokens = 256;
    Sampling sampling;
    bool masked = false;   // each token waits for a Mask
    bool endless = false;  // end tokens do not end the turn
    std::optional<int> top_logprobs;
    std::optional<bool> drafts;  // by default only without masks, since the client must help then
    std::vector<int> prediction;
};
struct Mask {
    TokenMask bits;  // they follow the line, which gives only their size
};
struct Score {
    Prompt prompt;
    std::vector<std::vector<int>> answers;
    std::optional<double> margin;
};
struct TileRows {
    std::string key;
};
struct ReportStats {};
struct Logits {
    Prompt prompt;
};
struct Cancel {};

struct Malformed {
    std::string reason;
};

using Command = std::variant<Malformed, TileFile, Append, Hello, Tile, Pixels, Turn, Mask, Score,
                             Logits, TileRows, ReportStats, Cancel>;

// Removes a lane's prefix, such as "@3 ", and returns its number. Without one, that is 0.
int take_lane(std::string_view& line);

// `line` has no newline. `greeted` tells whether a handshake came before it.
Command parse_command(std::string_view line, bool greeted);

// As an ERR reply names it.
const char* error_code(Fault fault);

// Ids with blanks between them. Throws for anything else.
std::vector<int> parse_ids(std::string_view line);

// Sets the field that `key` names (temp, top_k, top_p or seed). False for any other key.
bool parse_sampling(std::string_view key, std::string_view value, Sampling& sampling);

}  // namespace vknn
