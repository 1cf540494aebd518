// The runner's command line.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accelerator/settings.h"
#include "backend/operations.h"
#include "engine/sampler.h"

namespace vknn {

enum class BackendChoice : uint8_t { automatic, vulkan, cpu, accelerator };

enum class SelfTest : uint8_t { stored, again, here, trial };

// What --prompt asks.
struct Questions {
    std::vector<std::string> prompts;
    std::vector<std::string> images;
    std::vector<std::string> choices;
    std::string system;
    bool split = false;
    bool prints_timings = false;
};

struct Options {
    std::string program;  // how we were started; empty in a library that may start nothing
    std::string model;
    BackendChoice backend = BackendChoice::automatic;
    Precision precision = Precision::low;
    bool has_precision = false;  // whether the user chose it
    int threads = 0;             // 0 is the default, here and for the context
    int context = 0;
    std::string gpu;
    std::string state;
    std::optional<SelfTest> self_test;
    std::string trial;  // from --self-test-trial, which only the self-test's child processes get
    accelerator::Settings accelerator;
    bool accelerator_worker = false;  // only the accelerator's child process gets this flag
    bool prepare = false;
    bool calibrate = false;
    bool profile = false;
    bool verbose = false;
    bool help = false;

    Questions questions;
    std::optional<int> max_tokens;
    Sampling sampling;
    std::optional<int> eos;
    std::optional<int> image_token;
};

extern const char* const kUsage;

Options parse_options(const std::vector<std::string_view>& arguments);

}  // namespace vknn
