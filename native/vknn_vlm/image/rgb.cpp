#include "image/rgb.h"

#include <algorithm>

#include "base/error.h"
#include "image/background.h"

namespace vknn {

void check_picture_size(int64_t width, int64_t height) {
    if (width < 1 || height < 1)
        throw Error(Fault::request, "a picture of ", width, " x ", height, " has no pixels");
    if (std::max(width, height) > kMaxPictureSide || width * height > kMaxPicturePixels) {
        throw Error(Fault::request, "a picture of ", width, " x ", height, " is over the limit of ",
                    kMaxPictureSide, " pixels a side, or ", kMaxPicturePixels / 1'000'000,
                    " megapixels; scale it down");
    }
}

Rgb Rgb::crop(int left, int top, int columns, int rows) const {
    Rgb part(columns, rows);
    for (int y = 0; y < rows; ++y)
        std::copy_n(row(top + y) + size_t{3} * left, part.stride(), part.row(y));
    return part;
}

Rgb to_rgb(const PixelView& pixels) {
    Rgb picture(pixels.width, pixels.height);
    if (pixels.channels == 3) {
        for (int y = 0; y < pixels.height; ++y)
            std::copy_n(pixels.at(0, y), picture.stride(), picture.row(y));
        return picture;
    }
    const int background = background_for(pixels);
    for (int y = 0; y < pixels.height; ++y) {
        uint8_t* row = picture.row(y);
        for (int x = 0; x < pixels.width; ++x) {
            const uint8_t* pixel = pixels.at(x, y);
            const int behind = background * (255 - pixel[3]);
            for (int i = 0; i < 3; ++i) row[3 * x + i] = (pixel[i] * pixel[3] + behind + 127) / 255;
        }
    }
    return picture;
}

}  // namespace vknn
