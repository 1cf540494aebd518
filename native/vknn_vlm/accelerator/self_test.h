// Whether `auto` uses an accelerator: it must agree with the CPU on the model's own weights, and
// be faster than the best of our backends.
#pragma once

#include <memory>

#include "accelerator/tower.h"
#include "base/error.h"
#include "options.h"

namespace vknn::accelerator {

struct SelfTestSetup {
    const Options& options;
    const ModelFile& file;
    const VisionConfig& config;
    int threads;
    Backend& baseline;                 // on which the tower would otherwise run
    std::shared_ptr<Backend> support;  // for the accelerator's tower
};

// The baseline failed, which says nothing about the accelerator.
struct BaselineFailure : Error {
    explicit BaselineFailure(const Error& cause) : Error(cause) {}
};

// Null if the accelerator is slower. The verdict is stored beside the compiled tower. A problem is
// thrown when it is found, so that the user hears of it once.
std::shared_ptr<Tower> tower_if_better(const SelfTestSetup& setup);

}  // namespace vknn::accelerator
