#include "selftest/child_process.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include "base/child.h"
#include "base/error.h"
#include "base/work.h"

namespace vknn::selftest {
namespace {

using Status = TrialResult::Status;

// The child prints an empty line whenever it has made progress, and at last this marker, the
// status, the value and the problem. The marker tells that line from whatever a driver prints.
constexpr std::string_view kMarker = "vknn-trial-result ";
constexpr int kProgressMs = 250;

std::vector<std::string> command_for(const Trial& trial, const Options& options) {
    std::vector<std::string> words = {options.program, "--self-test-trial=" + trial.text(),
                                      "--gpu=" + options.gpu};
    if (options.threads > 0) words.push_back(concat("--threads=", options.threads));
    return words;
}

std::optional<TrialResult> reported_result(const std::string& output) {
    const size_t start = output.rfind(kMarker);
    if (start == std::string::npos) return std::nullopt;
    std::istringstream line(output.substr(start + kMarker.size()));
    int status = 0;
    TrialResult result = {Status::failed};
    if (!(line >> status >> result.value)) return std::nullopt;
    result.status = static_cast<Status>(status);
    std::getline(line.ignore(), result.problem);
    return result;
}

void report_progress() {
    for (uint64_t reported = work_done;;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(kProgressMs));
        const uint64_t done = work_done;
        if (done == reported) continue;
        reported = done;
        std::fputs("\n", stdout);
        std::fflush(stdout);
    }
}

}  // namespace

TrialResult run_trial_in_child(const Trial& trial, const Options& options, int timeout_seconds) {
    Child child(command_for(trial, options));
    std::string output;
    const bool closed =
        child.read(output, output.max_size(), timeout_seconds) == Child::Result::closed;
    if (const auto result = reported_result(output)) return *result;
    const Ending ending = closed ? child.ending() : Ending{Ending::Cause::hung};
    return {ending.is_from_outside() ? Status::interrupted : Status::failed, 0,
            "the self-test " + ending.text()};
}

void serve_trial(const Trial& trial, const vulkan::Settings& settings, int threads) {
    std::thread(report_progress).detach();
    const TrialResult result = run_trial(trial, settings, threads);
    std::printf("%s%d %g %s\n", kMarker.data(), static_cast<int>(result.status), result.value,
                result.problem.c_str());
    std::fflush(stdout);
    std::_Exit(0);  // the driver may have hung, and its exit handlers with it
}

}  // namespace vknn::selftest
