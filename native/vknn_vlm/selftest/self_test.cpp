#include "selftest/self_test.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <optional>
#include <utility>

#include "base/error.h"
#include "cpu/backend.h"
#include "cpu/dispatch.h"
#include "selftest/probes.h"

namespace vknn::selftest {
namespace {

using vulkan::KernelSet;

// GEMM is chosen by the vision tower's time, and then GEMV by the decoder's.
enum class Kernel : uint8_t { gemm, gemv };

struct Timed {
    KernelSet kernels;
    double ms;
};

std::string rounded(double ms) { return std::to_string(std::llround(ms)); }

std::string two_digits(double value) {
    std::array<char, 32> text = {};
    std::snprintf(text.data(), text.size(), "%.1e", value);
    return text.data();
}

std::string time_key(Kernel kernel, const KernelSet& set) {
    return kernel == Kernel::gemm ? "vision_ms." + set.name() : "row_ms." + set.gemv_name();
}

bool is_baseline(Kernel kernel, const KernelSet& set) {
    return time_key(kernel, set) == time_key(kernel, KernelSet());
}

class GpuTest {
public:
    GpuTest(const Workload& workload, const TrialRunner& run, Verdict& verdict)
        : workload_(workload), run_(run), fields_(verdict.fields) {}

    // Throws if the baseline fails. Any other kernels that fail are only left out.
    void run_all(const vulkan::Gpu& gpu) {
        fields_["error.baseline"] = two_digits(run(Task::check_all, KernelSet()));

        std::vector<KernelSet> others;
        for (KernelSet set : vulkan::all_kernel_sets()) {
            set.gemv = {};
            if (gpu.runs(set) && !set.gemm.texel && !is_baseline(Kernel::gemm, set))
                others.push_back(set);
        }
        const Timed baseline = time(Kernel::gemm, KernelSet());
        Timed vision = choose(Kernel::gemm, baseline, others);

        // Prefill uses the chosen GEMM, which may still fail here.
        std::optional<Timed> narrow;
        if (!is_baseline(Kernel::gemm, vision.kernels)) {
            attempt(Kernel::gemm, vision.kernels,
                    [&] { narrow = time(Kernel::gemv, vision.kernels); });
        }
        if (!narrow) {
            vision = baseline;
            narrow = time(Kernel::gemv, vision.kernels);
        }
        KernelSet wide = vision.kernels;
        wide.gemv.wide = true;
        const Timed decoder = choose(Kernel::gemv, *narrow, {wide});

        fields_["kernels"] = decoder.kernels.name();
        fields_["row"] = decoder.kernels.gemv_name();
        fields_["decoder_ms." + decoder.kernels.name()] = rounded(decoder.ms);
    }

private:
    // The fastest correct one of `baseline` and `others`, or its texel form if that is faster
    // still. The texel form comes second because it falls back on the other for large operands.
    Timed choose(Kernel kernel, const Timed& baseline, const std::vector<KernelSet>& others) {
        const Timed best = fastest_correct(kernel, baseline, others);
        KernelSet texel = best.kernels;
        (kernel == Kernel::gemm ? texel.gemm : texel.gemv).texel = true;
        return fastest_correct(kernel, best, {texel});
    }

    // A check takes longer than a timing, so only a candidate that would win is checked.
    Timed fastest_correct(Kernel kernel, const Timed& known_correct,
                          const std::vector<KernelSet>& candidates) {
        std::vector<Timed> ranking;
        for (const KernelSet& set : candidates) {
            attempt(kernel, set, [&] { ranking.push_back(time(kernel, set)); });
        }
        std::sort(ranking.begin(), ranking.end(),
                  [](const Timed& a, const Timed& b) { return a.ms < b.ms; });
        for (const Timed& candidate : ranking) {
            if (candidate.ms >= known_correct.ms) break;
            if (attempt(kernel, candidate.kernels, [&] { check(kernel, candidate.kernels); }))
                return candidate;
        }
        return known_correct;
    }

    Timed time(Kernel kernel, const KernelSet& set) {
        const double ms = run(kernel == Kernel::gemm ? Task::time_vision : Task::time_decoder, set);
        fields_[time_key(kernel, set)] = rounded(ms);
        return {set, ms};
    }

    void check(Kernel kernel, const KernelSet& set) {
        const bool gemm = kernel == Kernel::gemm;
        const double error = run(gemm ? Task::check_gemm : Task::check_gemv, set);
        fields_["error." + (gemm ? set.name() : set.gemv_name())] = two_digits(error);
    }

    // If `work` fails, the reason takes the place of the kernels' time.
    bool attempt(Kernel kernel, const KernelSet& set, const std::function<void()>& work) {
        try {
            work();
            return true;
        } catch (const Error& error) {
            if (error.fault() != Fault::backend) throw;
            fields_[time_key(kernel, set)] = error.what();
            return false;
        }
    }

    double run(Task task, const KernelSet& set) {
        const TrialResult result = run_({task, set, workload_});
        if (result.status == TrialResult::Status::passed) return result.value;
        if (result.status == TrialResult::Status::interrupted)
            fields_["interrupted"] = result.problem;
        throw Error(Fault::backend, result.problem);
    }

    const Workload& workload_;
    const TrialRunner& run_;
    Fields& fields_;
};

}  // namespace

Verdict test_gpu(const vulkan::Gpu& gpu, const Workload& workload, const TrialRunner& run) {
    Verdict verdict = {{{"gpu", gpu.name}, {"workload", workload.text()}}};
    try {
        GpuTest(workload, run, verdict).run_all(gpu);
    } catch (const Error& error) {
        if (error.fault() != Fault::backend) throw;
        verdict.fields["problem"] = error.what();
    }
    return verdict;
}

Verdict compare_with_cpu(Verdict verdict, const Workload& workload, int threads) {
    auto& fields = verdict.fields;
    fields["threads"] = std::to_string(threads);
    fields["vision"] = fields["decoder"] = "cpu";
    if (!verdict.get("problem").empty()) return verdict;

    const auto cpu = cpu::make_backend(cpu::choose_kernels(), threads, Precision::low);
    const auto compare = [&](const std::string& stage, double cpu_ms) {
        const std::string gpu_ms = verdict.get(stage + "_ms." + verdict.get("kernels"));
        fields[stage + "_ms.cpu"] = rounded(cpu_ms);
        if (parse_int("a stored time", gpu_ms) < std::llround(cpu_ms)) fields[stage] = "vulkan";
    };
    compare("vision", time_vision_ms(workload, *cpu));
    compare("decoder", time_decoder_ms(workload, *cpu));
    return verdict;
}

}  // namespace vknn::selftest
