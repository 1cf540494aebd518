#include "base/system.h"

#include "base/windows/win32.h"
// After windows.h, which it needs.
#include <psapi.h>

#include <thread>

namespace vknn {

int64_t peak_memory_bytes() {
    PROCESS_MEMORY_COUNTERS counters = {};
    GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    return static_cast<int64_t>(counters.PeakWorkingSetSize);
}

bool has_dotprod() { return IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE); }

// PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE, which Zig's headers lack. An older Windows says no.
bool has_i8mm() { return IsProcessorFeaturePresent(66); }

// Those kernels are not compiled for Windows.
bool has_sme2() { return false; }

// As on Linux, a PC's efficiency cores are worth a thread.
int fast_core_count() { return static_cast<int>(std::thread::hardware_concurrency()); }

void pin_to_cores(const std::vector<int>& /*cores*/) {}

}  // namespace vknn
