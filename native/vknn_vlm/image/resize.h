// Resizing that gives the very bytes that Pillow gives, since a level's difference changes answers.
#pragma once

#include <cstdint>

#include "image/rgb.h"

namespace vknn {

enum class Filter : uint8_t { lanczos, bilinear, bicubic };

Rgb resized(Rgb picture, int width, int height, Filter filter);

}  // namespace vknn
