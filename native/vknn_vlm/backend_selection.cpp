#include "backend_selection.h"

#include <cstdio>
#include <cstdlib>

#include "accelerator/self_test.h"
#include "backend/profile.h"
#include "base/error.h"
#include "cpu/backend.h"
#include "cpu/cores.h"
#include "cpu/dispatch.h"
#include "gpu_settings.h"
#include "selftest/gpu_verdict.h"
#include "vulkan/hang.h"

namespace vknn {
namespace {

using selftest::Verdict;
using selftest::Workload;

// The environment variable VKNN_GPU_KERNELS overrides the self-test.
std::shared_ptr<Backend> open_gpu(const Options& options, const Verdict& verdict) {
    vulkan::Settings settings = gpu_settings(options);
    const char* forced = std::getenv("VKNN_GPU_KERNELS");
    vulkan::KernelSet kernels =
        forced && *forced ? vulkan::kernel_set_named(forced) : verdict.kernels();
    if (options.precision != Precision::low) {
        kernels.arithmetic = vulkan::Arithmetic::fp32;
    }
    settings.kernels = kernels;
    return vulkan::make_backend(settings);
}

// Empty if there is no GPU. That is normal, so only --verbose says why.
std::optional<vulkan::Gpu> find_hardware(const Options& options) {
    try {
        return vulkan::find_gpu(gpu_settings(options));
    } catch (const Error& error) {
        if (error.fault() != Fault::backend || vulkan::driver_hung) throw;
        if (options.verbose) std::fprintf(stderr, "vknn_vlm: not using Vulkan: %s\n", error.what());
        return std::nullopt;
    }
}

// For --backend vulkan, which runs no test.
std::shared_ptr<Backend> open_gpu_untested(const ModelFile& file, const Options& options) {
    const auto store = selftest::store_of(vulkan::find_gpu(gpu_settings(options)), options);
    std::optional<Verdict> verdict = store.find({{"workload", Workload::of(file).text()}});
    if (!verdict) verdict = store.find({});  // another model's
    return open_gpu(options, verdict.value_or(Verdict()));
}

// Moves to the GPU each stage that the self-test finds faster there.
void consider_gpu(const ModelFile& file, const Options& options, int threads, Backends& backends) {
    const std::optional<vulkan::Gpu> hardware = find_hardware(options);
    if (!hardware) return;
    const Verdict verdict = selftest::find_or_test(*hardware, Workload::of(file), options, threads);
    const bool vision = verdict.get("vision") == "vulkan" && read_vision_config(file);
    const bool decoder = verdict.get("decoder") == "vulkan";
    if (!vision && !decoder) return;
    const std::shared_ptr<Backend> gpu = open_gpu(options, verdict);
    if (vision) backends.vision = gpu;
    if (decoder) backends.decoder = gpu;
}

// Moves the tower to the accelerator, if that is demanded or wins its self-test.
void consider_accelerator(const ModelFile& file, const Options& options, int threads,
                          Backends& backends) {
    if (options.accelerator.name.empty()) return;
    const std::optional<VisionConfig> config = read_vision_config(file);
    if (!config || config->is_dynamic())
        throw Error(Fault::usage, "an accelerator needs a vision tower with tiles of one size");
    const std::shared_ptr<Backend> support = cpu::make_backend(
        cpu::choose_kernels(), config->crop_mlp_width > 0 ? threads : 1, options.precision);
    backends.accelerated =
        options.backend == BackendChoice::accelerator
            ? std::make_shared<accelerator::Tower>(options, file, *config, support)
            : accelerator::tower_if_better(
                  {options, file, *config, threads, *backends.vision, support});
    if (backends.accelerated) backends.vision = support;
}

// False if `backend` failed, of which `on_fallback` is then told.
template <class Work>
bool attempt(const std::string& backend, const Engine::Notice& on_fallback, const Work& work) {
    try {
        work();
        return true;
    } catch (const Error& error) {
        if (error.fault() != Fault::backend) throw;
        on_fallback({backend, error.what()});
        return false;
    }
}

}  // namespace

std::unique_ptr<Engine> load_engine(const ModelFile& file, const Options& options,
                                    const Engine::Notice& on_fallback) {
    const auto profiled = [&](Backends backends) {
        if (options.profile) {
            backends.vision = std::make_shared<ProfilingBackend>(backends.vision);
            backends.decoder = std::make_shared<ProfilingBackend>(backends.decoder);
        }
        return backends;
    };
    const auto load = [&](const Backends& backends) {
        return std::make_unique<Engine>(file, profiled(backends), options.context,
                                        options.precision);
    };
    if (options.backend == BackendChoice::vulkan) {
        const std::shared_ptr<Backend> gpu = open_gpu_untested(file, options);
        return load({gpu, gpu});
    }

    const int threads = cpu::pin_to_fast_cores(options.threads);
    const std::shared_ptr<Backend> cpu =
        cpu::make_backend(cpu::choose_kernels(), threads, options.precision);
    if (options.backend == BackendChoice::cpu) return load({cpu, cpu});

    Backends best = {cpu, cpu};
    attempt("vulkan", on_fallback, [&] { consider_gpu(file, options, threads, best); });
    const bool demanded = options.backend == BackendChoice::accelerator;
    if (demanded) {
        consider_accelerator(file, options, threads, best);
    } else {
        attempt(options.accelerator.name, on_fallback, [&] {
            try {
                consider_accelerator(file, options, threads, best);
            } catch (const accelerator::BaselineFailure& error) {
                on_fallback({best.vision->name(), error.what()});
                best = {cpu, cpu};
                consider_accelerator(file, options, threads, best);
            }
        });
    }

    const Backends spares =
        demanded ? Backends{best.vision, cpu, best.accelerated} : Backends{cpu, cpu};
    if (best.vision == spares.vision && best.decoder == spares.decoder) return load(best);
    std::unique_ptr<Engine> engine;
    if (!attempt("vulkan", on_fallback, [&] { engine = load(best); })) return load(spares);
    if (!demanded) engine->fall_back_to(profiled(spares), on_fallback);
    return engine;
}

}  // namespace vknn
