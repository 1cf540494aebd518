// Pixels in, embeddings for the decoder out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace vknn {

// Normalised pixels: one view of the whole, and for some models a grid of crops of the same size.
// From a video, the views may instead be a few consecutive frames.
struct Picture {
    std::vector<float> pixels;  // [views()][3][height][width], the whole first
    int height = 0;
    int width = 0;
    int crop_rows = 0;
    int crop_cols = 0;
    int frames = 1;

    // From 8-bit RGB, by a table of each channel's 256 levels.
    static Picture of_levels(const uint8_t* rgb, const float* table, int height, int width,
                             int frames = 1) {
        const size_t plane = static_cast<size_t>(width) * height;
        Picture picture = {std::vector<float>(3 * plane * frames), height, width, 0, 0, frames};
        auto out = picture.pixels.begin();
        for (int frame = 0; frame < frames; ++frame, rgb += 3 * plane) {
            for (size_t channel = 0; channel < 3; ++channel) {
                for (size_t i = 0; i < plane; ++i)
                    *out++ = table[256 * channel + rgb[3 * i + channel]];
            }
        }
        return picture;
    }

    size_t views() const { return frames + static_cast<size_t>(crop_rows) * crop_cols; }
    size_t view_floats() const { return size_t{3} * height * width; }
};

// The image rows: one embedding for each of the picture's image tokens. With DeepStack there are
// further sets of rows, which are added after the decoder's first layers.
struct ImageEmbedding {
    std::vector<float> values;  // [sets][grid_height][grid_width][the decoder's width]
    int grid_height = 0;
    int grid_width = 0;
    int sets = 1;

    int rows() const { return grid_height * grid_width; }
    const float* row(size_t set, size_t index) const {
        return &values[(set * rows() + index) * (values.size() / sets / rows())];
    }
};

class ImageEncoder {
public:
    virtual ~ImageEncoder() = default;

    // Where it runs, as the handshake names it.
    virtual std::string backend_name() const = 0;
    // The processor, for people.
    virtual std::string device() const = 0;

    // Throws a request error for a picture of a shape that it does not take.
    virtual ImageEmbedding encode(const Picture& picture, const CancelCheck& check_cancel) = 0;
};

}  // namespace vknn
