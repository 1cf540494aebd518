// Chooses what a transparent picture is laid on, by the rule of the host's background.py.
#pragma once

#include "image/rgb.h"

namespace vknn {

// A grey level: white, unless a part of the outline would vanish on it. Then black, or the middle
// if both fail.
int background_for(const PixelView& rgba);

}  // namespace vknn
