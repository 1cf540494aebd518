#include "base/system.h"

#include <sched.h>
#include <sys/auxv.h>

#include <fstream>
#include <thread>

namespace vknn {

// getrusage would count what the parent had in memory when it forked.
int64_t peak_memory_bytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        if (int64_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
    }
    return 0;
}

// HWCAP_ASIMDDP, HWCAP2_I8MM and HWCAP2_SME2, which older headers lack.
bool has_dotprod() { return (getauxval(AT_HWCAP) >> 20) & 1U; }
bool has_i8mm() { return (getauxval(AT_HWCAP2) >> 13) & 1U; }
bool has_sme2() { return (uint64_t{getauxval(AT_HWCAP2)} >> 37) & 1U; }

int fast_core_count() { return static_cast<int>(std::thread::hardware_concurrency()); }

void pin_to_cores(const std::vector<int>& cores) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int core : cores) CPU_SET(core, &set);
    sched_setaffinity(0, sizeof set, &set);  // an empty set is refused, and changes nothing
}

}  // namespace vknn
