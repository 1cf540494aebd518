#pragma once

#include "options.h"
#include "vulkan/backend.h"

namespace vknn {

// With the baseline kernels.
inline vulkan::Settings gpu_settings(const Options& options) {
    return {/*allow_software=*/options.backend == BackendChoice::vulkan, options.gpu,
            vulkan::KernelSet(), options.state};
}

}  // namespace vknn
