#include "selftest/gpu_verdict.h"

#include "base/error.h"
#include "gpu_settings.h"
#include "selftest/child_process.h"
#include "selftest/self_test.h"

namespace vknn::selftest {

VerdictStore store_of(const vulkan::Gpu& gpu, const Options& options) {
    if (options.state.empty()) return VerdictStore("");
    return VerdictStore(concat(options.state, "/gpu-", gpu.identity, ".verdict"));
}

Verdict test_anew(const vulkan::Gpu& gpu, const Workload& workload, const Options& options,
                  int threads) {
    const int timeout = vulkan::timeout_seconds(gpu.software);
    return test_gpu(gpu, workload, [&](const Trial& trial) {
        return options.program.empty() ? run_trial(trial, gpu_settings(options), threads)
                                       : run_trial_in_child(trial, options, timeout);
    });
}

Verdict find_or_test(const vulkan::Gpu& gpu, const Workload& workload, const Options& options,
                     int threads) {
    const VerdictStore store = store_of(gpu, options);
    const Fields conditions = {{"workload", workload.text()}, {"threads", concat(threads)}};
    if (const std::optional<Verdict> stored = store.find(conditions)) return *stored;

    const std::optional<Verdict> tested = store.find({{"workload", workload.text()}});
    Verdict verdict = compare_with_cpu(
        tested ? *tested : test_anew(gpu, workload, options, threads), workload, threads);
    store.add(verdict);
    if (!tested && !verdict.get("problem").empty())
        throw Error(Fault::backend, verdict.get("problem"));
    return verdict;
}

}  // namespace vknn::selftest
