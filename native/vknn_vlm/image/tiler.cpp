// The arithmetic follows each family's preprocess.py and long_pictures.py step by step, since
// rounding decides some sizes.
#include "image/tiler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace vknn {
namespace {

constexpr int kMaxEdge = 4096;

// Halves go to the even number, as in Python.
int rounded(double value) { return static_cast<int>(std::nearbyint(value)); }
int ceiling(double value) { return static_cast<int>(std::ceil(value)); }

bool is_tall(const Rgb& picture) {
    return picture.width >= 100 && picture.height > std::max(4096, 4 * picture.width);
}

}  // namespace

Tiler::Tiler(const ModelFile& file, const VisionConfig& config)
    : edge_(config.tile),
      token_edge_(config.patch * config.shuffle),
      is_dynamic_(config.is_dynamic()),
      filter_(static_cast<Filter>(file.choice("image.filter", {"lanczos", "bilinear", "bicubic"}))),
      levels_(file.floats("image.levels", {3, 256})) {
    if (!is_dynamic_) {
        longest_edge_ = file.integer("image.longest_edge", 1, kMaxPictureSide);
        return;
    }
    areas_ = file.integers("image.areas", 1, kMaxEdge * kMaxEdge);
    if (areas_.size() != 4) throw Error(Fault::model, "image.areas is damaged; convert it again");
}

Tiler::Size Tiler::with_long_side(Size size, int length) {
    const double aspect = static_cast<double>(size.width) / size.height;
    if (size.width >= size.height) return {length, static_cast<int>(length / aspect)};
    return {static_cast<int>(length * aspect), length};
}

Tiler::Size Tiler::first_size(Size size) const {
    Size first = with_long_side(size, longest_edge_);
    int& shorter = size.width >= size.height ? first.height : first.width;
    shorter = std::max(shorter + shorter % 2, 1);
    if (std::max(first.width, first.height) > kMaxEdge) first = with_long_side(first, kMaxEdge);
    return {std::max(first.width, 1), std::max(first.height, 1)};
}

Tiler::Size Tiler::grid_of(Size first) const {
    const Size size = with_long_side(first, round_up(std::max(first.width, first.height), edge_));
    return {std::max(ceil_div(size.width, edge_), 1), std::max(ceil_div(size.height, edge_), 1)};
}

Tiler::Size Tiler::token_grid(Size size, bool split) const {
    const double least = areas_[split ? 2 : 0];
    const double most = areas_[split ? 3 : 1];
    const double edge = token_edge_;
    const double area = static_cast<double>(size.width) * size.height;
    const double nearest = rounded(size.width / edge) * edge * rounded(size.height / edge) * edge;
    const auto tokens = [&](double side) {
        const int count = nearest > most    ? static_cast<int>(side / std::sqrt(area / most) / edge)
                          : nearest < least ? ceiling(side * std::sqrt(least / area) / edge)
                                            : rounded(side / edge);
        return std::clamp(count, 1, std::max(static_cast<int>(most / edge / edge), 1));
    };
    return {tokens(size.width), tokens(size.height)};
}

int Tiler::count_tokens(Size size, bool split) const {
    const Size grid = is_dynamic_ ? token_grid(size, split) : grid_of(first_size(size));
    const int cells = grid.width * grid.height;
    if (is_dynamic_) return cells;
    return (split && cells > 1 ? cells + 1 : 1) * (edge_ / token_edge_) * (edge_ / token_edge_);
}

Tiling Tiler::tile_part(Rgb part, bool split) const {
    Tiling tiling;
    if (is_dynamic_) {
        const Size grid = token_grid({part.width, part.height}, split);
        tiling.tiles.push_back(
            resized(std::move(part), grid.width * token_edge_, grid.height * token_edge_, filter_));
        return tiling;
    }
    const Size first = first_size({part.width, part.height});
    part = resized(std::move(part), first.width, first.height, filter_);
    if (split) {
        const auto [cols, rows] = grid_of(first);
        part = resized(std::move(part), cols * edge_, rows * edge_, filter_);
        if (rows * cols > 1) tiling = {{}, rows, cols};
    }
    for (int i = 0; i < tiling.rows * tiling.cols; ++i)
        tiling.tiles.push_back(
            part.crop(i % tiling.cols * edge_, i / tiling.cols * edge_, edge_, edge_));
    tiling.tiles.push_back(resized(std::move(part), edge_, edge_, filter_));
    return tiling;
}

std::vector<Tiling> Tiler::tile(Rgb picture, bool split, int context) const {
    constexpr double kOverlap = 0.125;
    const auto room = static_cast<int>(context * 0.85);
    const int whole = picture.height;
    int height = whole;
    int steps = 0;
    for (double aspect = split ? 2 : 1; is_tall(picture);) {
        height = std::min(rounded(std::max(picture.width, 512) * aspect), whole);
        steps = ceiling((whole - height) / (height * (1 - kOverlap)));
        if (steps == 0 || (steps + 1) * count_tokens({picture.width, height}, split) <= room) break;
        aspect *= 1.1;
    }
    std::vector<Tiling> parts;
    if (steps == 0) {
        parts.push_back(tile_part(std::move(picture), split));
        return parts;
    }
    for (int step = 0; step <= steps; ++step) {
        const int top = (whole - height) * step / steps;
        parts.push_back(tile_part(picture.crop(0, top, picture.width, height), split));
    }
    return parts;
}

Picture Tiler::normalised(const Rgb& tile) const {
    return Picture::of_levels(tile.bytes.data(), levels_, tile.height, tile.width);
}

}  // namespace vknn
