// `vknn_vlm --self-test`.
#pragma once

#include "options.h"
#include "selftest/verdict.h"

namespace vknn::selftest {

// The verdict to print. As a trial's child process, it does not return.
Verdict run_command(const Options& options);

}  // namespace vknn::selftest
