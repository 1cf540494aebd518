#include "accelerator/session.h"

#include <strings.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/library.h"

// Errors here complete "the NAME backend ...".
namespace vknn::accelerator {
namespace {

constexpr std::array kDeviceNames = {"CPU", "GPU", "NPU"};  // by OrtHardwareDeviceType

const OrtApi& open_runtime(const std::string& path) {
    std::string problem;
    void* entry = load_symbol(path, "OrtGetApiBase", problem);
    if (!entry) throw Error(Fault::backend, "could not open ONNX Runtime: ", problem);
    const OrtApiBase* base = reinterpret_cast<const OrtApiBase* (*)()>(entry)();
    const OrtApi* api = base->GetApi(ORT_API_VERSION);
    if (!api) {
        throw Error(Fault::backend, "needs ONNX Runtime 1.", ORT_API_VERSION, " or later, not ",
                    base->GetVersionString());
    }
    return *api;
}

}  // namespace

Session::Session(const Settings& settings, int tile, int rows, int width)
    : api_(open_runtime(settings.runtime)),
      pixels_(size_t{3} * tile * tile),
      rows_(static_cast<size_t>(rows) * width) {
    check(api_.CreateEnv(ORT_LOGGING_LEVEL_WARNING, "vknn_vlm", &environment_), "start");
    check(api_.DisableTelemetryEvents(environment_), "switch telemetry off");
    const bool wrapped = !settings.wrapper.empty();
    check(api_.RegisterExecutionProviderLibrary(
              environment_, (wrapped ? settings.plugin : settings.provider).c_str(),
              native_path(wrapped ? settings.wrapper : settings.plugin).c_str()),
          "open its plug-in");
    OrtSessionOptions* options = session_options(settings);
    if (file_exists(settings.compiled)) {
        check(api_.CreateSession(environment_, native_path(settings.compiled).c_str(), options,
                                 &session_),
              "load the compiled tower");
    } else {
        for (const auto& [key, value] : {std::pair{"ep.context_enable", "1"},
                                         {"ep.context_embed_mode", "1"},  // all in one file
                                         {"ep.context_file_path", settings.partial.c_str()}}) {
            check(api_.AddSessionConfigEntry(options, key, value), "start");
        }
        check(api_.CreateSession(environment_, native_path(settings.graph).c_str(), options,
                                 &session_),
              "compile the tower");
        if (const auto problem = replace_file(settings.partial, settings.compiled))
            throw Error(Fault::backend, "could not keep the compiled tower: ", *problem);
    }
    input_ = wrap(pixels_, {1, 3, tile, tile});
    output_ = wrap(rows_, {rows, width});
}

const std::vector<float>& Session::run() {
    const char* input = "pixels";
    const char* output = "rows";
    check(api_.Run(session_, nullptr, &input, &input_, 1, &output, 1, &output_), "run the tower");
    return rows_;
}

void Session::check(OrtStatus* status, const char* action) const {
    if (status)
        throw Error(Fault::backend, "could not ", action, ": ", api_.GetErrorMessage(status));
}

const OrtEpDevice* Session::choose_device(const Settings& settings) {
    const OrtEpDevice* const* devices = nullptr;
    size_t count = 0;
    check(api_.GetEpDevices(environment_, &devices, &count), "list its devices");

    std::array<const OrtEpDevice*, kDeviceNames.size()> by_type = {};
    for (size_t i = 0; i < count; ++i) {
        const size_t type = api_.HardwareDevice_Type(api_.EpDevice_Device(devices[i]));
        if (api_.EpDevice_EpName(devices[i]) != settings.provider) continue;
        if (type < by_type.size() && !by_type[type]) by_type[type] = devices[i];
    }
    std::string others;
    for (size_t type = by_type.size(); type-- > 0;) {
        if (!by_type[type]) continue;
        device_ = kDeviceNames[type];
        if (settings.device.empty() || strcasecmp(settings.device.c_str(), device_.c_str()) == 0)
            return by_type[type];
        others += concat(others.empty() ? ", only: " : ", ", device_);
    }
    throw Error(Fault::backend, "finds no ", settings.device.empty() ? "device" : settings.device,
                others);
}

OrtSessionOptions* Session::session_options(const Settings& settings) {
    OrtSessionOptions* options = nullptr;
    check(api_.CreateSessionOptions(&options), "start");
    // ONNX Runtime would otherwise run on its own CPU kernels whatever the plug-in refuses.
    check(api_.AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"), "start");
    check(api_.SetIntraOpNumThreads(options, 1), "start");

    std::vector<const char*> keys;
    std::vector<const char*> values;
    for (const auto& [key, value] : settings.options) {
        keys.push_back(key.c_str());
        values.push_back(value.c_str());
    }
    const OrtEpDevice* device = choose_device(settings);
    check(api_.SessionOptionsAppendExecutionProvider_V2(options, environment_, &device, 1,
                                                        keys.data(), values.data(), keys.size()),
          "open its device");
    return options;
}

OrtValue* Session::wrap(std::vector<float>& values, const std::vector<int64_t>& shape) const {
    OrtMemoryInfo* memory = nullptr;
    check(api_.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory), "start");
    OrtValue* value = nullptr;
    check(api_.CreateTensorWithDataAsOrtValue(memory, values.data(), sizeof(float) * values.size(),
                                              shape.data(), shape.size(),
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value),
          "start");
    return value;
}

}  // namespace vknn::accelerator
