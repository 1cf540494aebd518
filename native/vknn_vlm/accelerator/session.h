// The tower's graph on a vendor's device, through ONNX Runtime. Only a worker process makes one.
#pragma once

#include <string>
#include <vector>

#include "accelerator/ort_api.h"
#include "accelerator/settings.h"

namespace vknn::accelerator {

// It frees nothing: the process ends with it, and skips the vendor's exit handlers.
class Session {
public:
    // Loads the compiled tower, or if there is none, compiles the graph and keeps that.
    // A tile has `tile` pixels a side, and gives `rows` rows of `width`.
    Session(const Settings& settings, int tile, int rows, int width);

    const std::string& device() const { return device_; }  // CPU, GPU or NPU

    std::vector<float>& pixels() { return pixels_; }  // to be filled in place
    const std::vector<float>& run();

private:
    void check(OrtStatus* status, const char* action) const;
    const OrtEpDevice* choose_device(const Settings& settings);
    OrtSessionOptions* session_options(const Settings& settings);
    OrtValue* wrap(std::vector<float>& values, const std::vector<int64_t>& shape) const;

    const OrtApi& api_;
    OrtEnv* environment_ = nullptr;
    OrtSession* session_ = nullptr;
    std::string device_;
    std::vector<float> pixels_, rows_;
    OrtValue* input_ = nullptr;
    OrtValue* output_ = nullptr;
};

}  // namespace vknn::accelerator
