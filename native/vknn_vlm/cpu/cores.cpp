#include "cpu/cores.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/system.h"

namespace vknn::cpu {
namespace {

// Decoding is bound by memory well before this, and further threads only wait for each other.
constexpr int kMaxThreads = 8;

constexpr int kMaxCpus = 8192;  // Linux's own limit

// Speeds within this ratio count as one cluster: cores of one design differ by their turbo bins.
constexpr double kSameCluster = 0.9;

// Arm's in-order cores, up to the Cortex-A520, stay under this clock. The slower cluster of an
// all-big phone and a PC's efficiency cores run above it, and are worth a thread.
constexpr int kMaxLittleKhz = 2'300'000;

template <class T>
T read_value(const std::string& path) {
    T value = {};
    std::ifstream(path) >> value;
    return value;
}

// Not sched_getaffinity, which leaves out cores that are parked. Snapdragons park their prime core
// whenever they are idle, as they are when we start.
std::vector<int> read_allowed(const std::string& status_file) {
    std::ifstream status(status_file);
    for (std::string word; status >> word;) {
        if (word == "Cpus_allowed_list:" && status >> word) return parse_cpu_list(word);
    }
    return {};
}

// The ids of the slowest cluster, if it is one of little cores. Never a middle cluster, although
// that too can have under half of the top capacity (498 on a Pixel 6).
std::vector<int> little_cores(const std::vector<Core>& cores) {
    // Some kernels give all cores the same capacity, whatever they are. The clock decides then.
    for (const auto measure : {&Core::capacity, &Core::max_khz}) {
        const auto [low, high] = std::minmax_element(
            cores.begin(), cores.end(),
            [&](const Core& a, const Core& b) { return a.*measure < b.*measure; });
        const int slowest = (*low).*measure;
        const int fastest = (*high).*measure;
        if (slowest == 0 || slowest >= kSameCluster * fastest) continue;
        if (slowest > (measure == &Core::capacity ? fastest / 2 : kMaxLittleKhz)) break;

        std::vector<int> little;
        for (const Core& core : cores) {
            if (kSameCluster * core.*measure <= slowest) little.push_back(core.id);
        }
        return little;
    }
    return {};
}

bool contains(const std::vector<int>& ids, int id) {
    return std::find(ids.begin(), ids.end(), id) != ids.end();
}

}  // namespace

std::vector<int> parse_cpu_list(std::string_view text) {
    std::vector<int> ids;
    std::istringstream in{std::string(text)};
    do {
        int first = 0;
        if (!(in >> first)) return {};
        int last = first;
        if (in.peek() == '-' && !(in.ignore() >> last)) return {};
        if (first < 0 || last < first || last >= kMaxCpus) return {};
        for (int id = first; id <= last; ++id) ids.push_back(id);
    } while (in.peek() == ',' && in.ignore());
    return (in >> std::ws).eof() ? ids : std::vector<int>();
}

// The allowed list alone would not do: on a virtual machine it names CPUs that could be plugged in.
std::vector<Core> read_cores(const std::string& root) {
    const std::string folder = root + "/sys/devices/system/cpu/";
    const std::vector<int> allowed = read_allowed(root + "/proc/self/status");
    std::vector<Core> cores;
    for (const int id : parse_cpu_list(read_value<std::string>(folder + "online"))) {
        cores.push_back({id, read_value<int>(concat(folder, "cpu", id, "/cpu_capacity")),
                         read_value<int>(concat(folder, "cpu", id, "/cpufreq/cpuinfo_max_freq")),
                         contains(allowed, id)});
    }
    return cores;
}

CoreChoice choose_cores(const std::vector<Core>& online, int threads) {
    // Judged on the whole chip, so that a child of a pinned process does not drop another cluster.
    const std::vector<int> little = online.empty() ? std::vector<int>() : little_cores(online);
    std::vector<int> allowed;
    std::vector<int> fast;
    for (const Core& core : online) {
        if (core.allowed) allowed.push_back(core.id);
        if (core.allowed && !contains(little, core.id)) fast.push_back(core.id);
    }
    // Two threads on one core are far worse than a thread on a little core. And one big core alone
    // is slower than it is with the little ones.
    const size_t needed = threads > 0 ? threads : 2;
    const std::vector<int>& cores = fast.size() >= needed ? fast : allowed;
    return {cores, threads > 0 ? threads : std::min(static_cast<int>(cores.size()), kMaxThreads)};
}

int pin_to_fast_cores(int threads) {
    const CoreChoice choice = choose_cores(read_cores(), threads);
    pin_to_cores(choice.cores);
    return choice.threads > 0 ? choice.threads : std::clamp(fast_core_count(), 1, kMaxThreads);
}

OnFastCores::OnFastCores(int threads) : own_(read_allowed("/proc/thread-self/status")) {
    pin_to_fast_cores(threads);
}

OnFastCores::~OnFastCores() { pin_to_cores(own_); }

}  // namespace vknn::cpu
