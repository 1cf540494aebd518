// Times work in the same way on every backend.
#pragma once

#include <functional>

namespace vknn::selftest {

// The best time of `run`, in milliseconds, once its pipelines are compiled and the processor's
// clocks have risen. The environment variable VKNN_WARM_UP_MS sets the length of the warm-up.
double steady_ms(const std::function<void()>& run);

}  // namespace vknn::selftest
