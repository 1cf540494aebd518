#include "selftest/command.h"

#include "base/mapping.h"
#include "cpu/cores.h"
#include "gpu_settings.h"
#include "model/model_file.h"
#include "selftest/child_process.h"
#include "selftest/gpu_verdict.h"
#include "selftest/self_test.h"

namespace vknn::selftest {
namespace {

Workload workload_of(const Options& options) {
    if (options.model.empty()) return {};
    const Mapping mapping = Mapping::of_file(options.model);
    return Workload::of(ModelFile(mapping));
}

}  // namespace

Verdict run_command(const Options& options) {
    vulkan::Settings settings = gpu_settings(options);
    const int threads = cpu::pin_to_fast_cores(options.threads);
    if (options.self_test == SelfTest::trial)
        serve_trial(Trial::parse(options.trial), settings, threads);
    if (options.self_test == SelfTest::here) settings.allow_software = true;
    const Workload workload = workload_of(options);
    const vulkan::Gpu gpu = vulkan::find_gpu(settings);
    const VerdictStore store = store_of(gpu, options);

    if (options.self_test == SelfTest::stored) {
        const Fields wanted =
            options.model.empty() ? Fields() : Fields{{"workload", workload.text()}};
        return store.find(wanted).value_or(Verdict{{{"gpu", gpu.name}}});
    }
    if (options.self_test == SelfTest::here) {
        const auto run = [&](const Trial& trial) { return run_trial(trial, settings, threads); };
        return compare_with_cpu(test_gpu(gpu, workload, run), workload, threads);
    }
    Verdict verdict =
        compare_with_cpu(test_anew(gpu, workload, options, threads), workload, threads);
    store.replace_all(verdict);  // other models are then tested again too
    return verdict;
}

}  // namespace vknn::selftest
