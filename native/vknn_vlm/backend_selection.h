// Chooses the backend of the vision tower and of the decoder, from the options and the self-test.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "options.h"

namespace vknn {

// An explicit backend runs or fails. With `auto`, the CPU takes over from a GPU or an accelerator
// that fails, now or later, and `on_fallback` is told why.
std::unique_ptr<Engine> load_engine(const ModelFile& file, const Options& options,
                                    const Engine::Notice& on_fallback);

}  // namespace vknn
