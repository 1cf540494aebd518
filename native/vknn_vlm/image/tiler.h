// From a picture to the tiles that the host would make of it without a text layer.
#pragma once

#include <array>
#include <vector>

#include "image/resize.h"
#include "model/config.h"
#include "model/image_encoder.h"

namespace vknn {

// A grid of tiles, row by row, and then the whole picture. The grid may be 0 by 0.
struct Tiling {
    std::vector<Rgb> tiles;
    int rows = 0;
    int cols = 0;
};

class Tiler {
public:
    Tiler(const ModelFile& file, const VisionConfig& config);

    // A very tall picture is cut into overlapping parts, as many as suit a context of that size.
    std::vector<Tiling> tile(Rgb picture, bool split, int context) const;

    int tokens_of(const Rgb& tile) const {
        return (tile.width / token_edge_) * (tile.height / token_edge_);
    }
    Picture normalised(const Rgb& tile) const;

private:
    struct Size {
        int width;
        int height;
    };

    static Size with_long_side(Size size, int length);
    Size first_size(Size size) const;
    Size grid_of(Size first) const;
    Size token_grid(Size size, bool split) const;
    int count_tokens(Size size, bool split) const;
    Tiling tile_part(Rgb part, bool split) const;

    int edge_;
    int token_edge_;
    bool is_dynamic_;
    Filter filter_;
    const float* levels_;  // [3][256]
    int longest_edge_ = 0;
    std::vector<int>
        areas_;  // with dynamic resolution: the least and the most; then those if split
};

}  // namespace vknn
