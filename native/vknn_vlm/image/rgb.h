// Pictures in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace vknn {

constexpr int kMaxPictureSide = 65535;
constexpr int64_t kMaxPicturePixels = 250'000'000;

// Throws a request error for a size beyond those limits, or without pixels.
void check_picture_size(int64_t width, int64_t height);

// 8-bit sRGB, with no padding between rows.
struct Rgb {
    int width = 0;
    int height = 0;
    std::vector<uint8_t> bytes;

    Rgb() = default;
    Rgb(int columns, int rows) : width(columns), height(rows), bytes(stride() * rows) {}

    size_t stride() const { return size_t{3} * width; }
    uint8_t* row(size_t y) { return bytes.data() + y * stride(); }
    const uint8_t* row(size_t y) const { return bytes.data() + y * stride(); }
    Rgb crop(int left, int top, int columns, int rows) const;

    bool operator==(const Rgb& other) const { return width == other.width && bytes == other.bytes; }
};

// Someone else's pixels.
struct PixelView {
    const uint8_t* bytes;
    int width;
    int height;
    size_t stride;
    int channels;  // 3, or 4 with an alpha that is not premultiplied

    const uint8_t* at(size_t x, size_t y) const { return bytes + y * stride + x * channels; }
};

// What is transparent is laid on a background against which all of the picture shows.
Rgb to_rgb(const PixelView& pixels);

}  // namespace vknn
