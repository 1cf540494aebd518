// The two kinds of picture that need no decoder: binary PPM, and what `screencap` writes without
// -p.
#pragma once

#include <string_view>

#include "image/rgb.h"

namespace vknn {

// Throws a request error, with a remedy, for anything else.
Rgb parse_picture(std::string_view bytes);

}  // namespace vknn
