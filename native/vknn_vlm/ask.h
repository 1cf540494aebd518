// vknn_vlm --prompt: questions from the command line, answered through the C library.
#pragma once

#include "options.h"

namespace vknn {

void ask(const Options& options);

}  // namespace vknn
