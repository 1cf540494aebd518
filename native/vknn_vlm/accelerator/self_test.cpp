#include "accelerator/self_test.h"

#include <cmath>
#include <cstdio>

#include "base/error.h"
#include "cpu/backend.h"
#include "cpu/dispatch.h"
#include "model/vision_tower.h"
#include "selftest/timing.h"
#include "selftest/verdict.h"

namespace vknn::accelerator {
namespace {

using selftest::Verdict;

// The largest relative L2 error of the image rows. These admit int8, fp16 and only fp32.
double error_bound(Precision precision) {
    if (precision == Precision::low) return 0.15;
    return precision == Precision::normal ? 0.05 : 1e-3;
}

// Shading, a disc and stripes.
Picture test_card(int side) {
    Picture picture = {{}, side, side};
    for (int channel = 0; channel < 3; ++channel) {
        for (int i = 0; i < side * side; ++i) {
            const int line = i / side;
            const double x = static_cast<double>(i % side) / side;
            const double y = static_cast<double>(line) / side;
            const double shade = 0.5 * std::sin(3 * x + 2 * y * (channel + 1));
            const double disc = std::hypot(x - 0.4, y - 0.4) < 0.25 ? 0.3 * (1 - channel) : 0;
            const double stripes = y > 0.7 ? 0.2 * std::sin(90 * x * y) : 0;
            picture.pixels.push_back(static_cast<float>(shade + disc + stripes));
        }
    }
    return picture;
}

VisionTower tower_on(Backend& backend, Precision precision, const SelfTestSetup& setup) {
    backend.begin_pass(/*is_decoding=*/false);
    const int width = read_decoder_config(setup.file).stack.width;
    return {backend, setup.file, setup.config, width, precision};
}

std::vector<float> rows_of(ImageEncoder& encoder, const Picture& picture) {
    return encoder.encode(picture, [] {}).values;
}

double time_ms(ImageEncoder& encoder, const Picture& picture) {
    return selftest::steady_ms([&] { rows_of(encoder, picture); });
}

double time_baseline_ms(const SelfTestSetup& setup, const Picture& picture) {
    try {
        VisionTower tower = tower_on(setup.baseline, setup.options.precision, setup);
        return time_ms(tower, picture);
    } catch (const Error& error) {
        if (error.fault() != Fault::backend) throw;
        throw BaselineFailure(error);
    }
}

double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
    double difference = 0;
    double size = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        difference += std::pow(actual[i] - expected[i], 2);
        size += std::pow(expected[i], 2);
    }
    return std::sqrt(difference / size);
}

// Returns the error, or throws if it is beyond its bound.
double check(Tower& tower, const SelfTestSetup& setup, const Picture& picture) {
    const auto cpu = cpu::make_backend(cpu::choose_kernels(), setup.threads, Precision::high);
    VisionTower exact = tower_on(*cpu, Precision::high, setup);
    const double error = relative_error(rows_of(tower, picture), rows_of(exact, picture));
    const double bound = error_bound(setup.options.precision);
    if (std::isnan(error) || error > bound) {
        throw Error(Fault::backend, "the ", tower.backend_name(),
                    " backend disagrees with the CPU: its error is ", error, ", above ", bound);
    }
    return error;
}

// Throws if the accelerator fails or disagrees.
Verdict test(Tower& tower, const SelfTestSetup& setup, Verdict verdict) {
    const Picture picture = test_card(setup.config.tile);
    const std::string name = tower.backend_name();
    const std::string baseline = setup.baseline.name();
    verdict.fields["error." + name] = concat(check(tower, setup, picture));
    const double ms = time_ms(tower, picture);
    const double baseline_ms = time_baseline_ms(setup, picture);
    verdict.fields["vision_ms." + name] = concat(std::llround(ms));
    verdict.fields["vision_ms." + baseline] = concat(std::llround(baseline_ms));
    verdict.fields["vision"] = ms < baseline_ms ? name : baseline;
    return verdict;
}

}  // namespace

std::shared_ptr<Tower> tower_if_better(const SelfTestSetup& setup) {
    const Options& options = setup.options;
    const std::string& name = options.accelerator.name;
    const selftest::VerdictStore store(options.accelerator.compiled + ".verdict");
    const selftest::Fields conditions = {{"baseline", setup.baseline.device()},
                                         {"precision", concat(static_cast<int>(options.precision))},
                                         {"threads", concat(setup.threads)}};

    std::optional<Verdict> verdict = store.find(conditions);
    std::shared_ptr<Tower> tower;
    try {
        if (!verdict || verdict->get("vision") == name)
            tower = std::make_shared<Tower>(options, setup.file, setup.config, setup.support);
        if (!verdict) {
            verdict = test(*tower, setup, {conditions});
            store.add(*verdict);
        }
    } catch (const BaselineFailure&) {
        throw;
    } catch (const Error& error) {
        Verdict failed = {conditions};
        failed.fields["problem"] = error.what();
        if (dynamic_cast<const Interrupted*>(&error)) failed.fields["interrupted"] = error.what();
        if (error.fault() == Fault::backend) store.add(failed);
        throw;
    }
    if (options.verbose) {
        std::fprintf(stderr, "vknn_vlm: the verdict on %s:\n%s", name.c_str(),
                     verdict->text().c_str());
    }
    return verdict->get("vision") == name ? tower : nullptr;
}

}  // namespace vknn::accelerator
