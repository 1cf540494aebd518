#include "base/system.h"

#include <sys/resource.h>
#include <sys/sysctl.h>

#include <array>

#include "base/error.h"

namespace vknn {
namespace {

// 0 for a name that this version of macOS lacks.
int read_number(const std::string& name) {
    int number = 0;
    size_t size = sizeof number;
    return sysctlbyname(name.c_str(), &number, &size, nullptr, 0) == 0 ? number : 0;
}

std::string read_text(const std::string& name) {
    std::array<char, 64> text = {};
    size_t size = text.size() - 1;
    return sysctlbyname(name.c_str(), text.data(), &size, nullptr, 0) == 0 ? text.data() : "";
}

}  // namespace

int64_t peak_memory_bytes() {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;  // bytes here, unlike on Linux
}

// All Apple silicon has it, and macOS 11 has no name to ask by.
bool has_dotprod() { return true; }

bool has_i8mm() { return read_number("hw.optional.arm.FEAT_I8MM") != 0; }
bool has_sme2() { return read_number("hw.optional.arm.FEAT_SME2") != 0; }

// Level 0 has the fastest cores. On some chips it has only a few "Super" cores, and the next level
// is fast too.
int fast_core_count() {
    int count = read_number("hw.perflevel0.physicalcpu");
    for (int level = 1; read_text(concat("hw.perflevel", level, ".name")) == "Performance"; ++level)
        count += read_number(concat("hw.perflevel", level, ".physicalcpu"));
    return count > 0 ? count : read_number("hw.physicalcpu");
}

void pin_to_cores(const std::vector<int>& /*cores*/) {}

}  // namespace vknn
