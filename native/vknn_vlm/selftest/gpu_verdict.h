// Gets the verdict on a GPU: from the store, or by testing it.
#pragma once

#include "options.h"
#include "selftest/verdict.h"
#include "selftest/workload.h"
#include "vulkan/backend.h"

namespace vknn::selftest {

// In the folder that --state names.
VerdictStore store_of(const vulkan::Gpu& gpu, const Options& options);

// `test_gpu`, with a process for each trial, unless the options name no program to start.
Verdict test_anew(const vulkan::Gpu& gpu, const Workload& workload, const Options& options,
                  int threads);

// Measures only what is not stored: everything for a new workload, and the CPU for a new number of
// threads. A problem is thrown when it is found, so that the user hears of it once.
Verdict find_or_test(const vulkan::Gpu& gpu, const Workload& workload, const Options& options,
                     int threads);

}  // namespace vknn::selftest
