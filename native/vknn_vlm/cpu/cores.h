// Which cores to run on. On a big.LITTLE chip, a thread on a little core holds up all the others.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vknn::cpu {

struct Core {
    int id = 0;
    int capacity = 0;  // the kernel's measure of speed, 1024 for the fastest; 0 if unknown
    int max_khz = 0;   // 0 if unknown
    bool allowed = true;
};

struct CoreChoice {
    std::vector<int> cores;  // to pin the threads to
    int threads = 0;
};

// Parses the kernel's list format, as in "0-3,6". Empty if it is malformed.
std::vector<int> parse_cpu_list(std::string_view text);

// The online cores, from the files of Linux's /sys and /proc under `root`. Empty without them.
std::vector<Core> read_cores(const std::string& root = "");

// Leaves out the little cores, unless the threads need them. `threads` is the user's count, or 0
// for one on each chosen core.
CoreChoice choose_cores(const std::vector<Core>& online, int threads);

// Pins this thread, and those that it starts later, to the chosen cores; a phone may ignore that.
// Returns the number of threads to use.
int pin_to_fast_cores(int threads);

// The same for a thread that is only lent to us, which gets its own cores back afterwards.
class OnFastCores {
public:
    explicit OnFastCores(int threads);
    OnFastCores(const OnFastCores&) = delete;
    OnFastCores& operator=(const OnFastCores&) = delete;
    ~OnFastCores();

private:
    std::vector<int> own_;
};

}  // namespace vknn::cpu
