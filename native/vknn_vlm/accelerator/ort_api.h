// The part of ONNX Runtime's C API that we use, so that building needs none of its files.
// The places in the tables are those of version 1.24. The tests call each through the real library.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/files.h"

struct OrtEnv;
struct OrtEpDevice;
struct OrtHardwareDevice;
struct OrtKeyValuePairs;
struct OrtLogger;
struct OrtMemoryInfo;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtValue;

// NOLINTBEGIN(performance-enum-size, readability-identifier-naming): as the library has them
constexpr uint32_t ORT_API_VERSION = 24;

enum OrtLoggingLevel { ORT_LOGGING_LEVEL_WARNING = 2 };
enum OrtErrorCode { ORT_FAIL = 1 };
enum OrtAllocatorType { OrtDeviceAllocator = 0 };
enum OrtMemType { OrtMemTypeDefault = 0 };
enum ONNXTensorElementDataType { ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT = 1 };
enum OrtHardwareDeviceType {
    OrtHardwareDeviceType_CPU = 0,
    OrtHardwareDeviceType_GPU = 1,
    OrtHardwareDeviceType_NPU = 2,
};

// These are tables of functions, to which later versions only append.
struct OrtEpFactory {
    void* skipped0[3];
    OrtStatus* (*GetSupportedDevices)(OrtEpFactory*, const OrtHardwareDevice* const* hardware,
                                      size_t count, OrtEpDevice** devices, size_t room,
                                      size_t* found);
};

struct OrtEpApi {
    void* skipped0[16];
    OrtStatus* (*CreateHardwareDevice)(OrtHardwareDeviceType, uint32_t vendor_id,
                                       uint32_t device_id, const char* vendor,
                                       const OrtKeyValuePairs*, OrtHardwareDevice**);
};

struct OrtApi {
    OrtStatus* (*CreateStatus)(OrtErrorCode, const char* message);
    void* skipped1[1];
    const char* (*GetErrorMessage)(const OrtStatus*);
    OrtStatus* (*CreateEnv)(OrtLoggingLevel, const char* log_id, OrtEnv**);
    void* skipped4[2];
    OrtStatus* (*DisableTelemetryEvents)(const OrtEnv*);
    OrtStatus* (*CreateSession)(const OrtEnv*, const vknn::PathChar* path, const OrtSessionOptions*,
                                OrtSession**);
    void* skipped8[1];
    OrtStatus* (*Run)(OrtSession*, const OrtRunOptions*, const char* const* input_names,
                      const OrtValue* const* inputs, size_t input_count,
                      const char* const* output_names, size_t output_count, OrtValue** outputs);
    OrtStatus* (*CreateSessionOptions)(OrtSessionOptions**);
    void* skipped11[13];
    OrtStatus* (*SetIntraOpNumThreads)(OrtSessionOptions*, int);
    void* skipped25[24];
    OrtStatus* (*CreateTensorWithDataAsOrtValue)(const OrtMemoryInfo*, void* data, size_t bytes,
                                                 const int64_t* shape, size_t rank,
                                                 ONNXTensorElementDataType, OrtValue**);
    void* skipped50[19];
    OrtStatus* (*CreateCpuMemoryInfo)(OrtAllocatorType, OrtMemType, OrtMemoryInfo**);
    void* skipped70[60];
    OrtStatus* (*AddSessionConfigEntry)(OrtSessionOptions*, const char* key, const char* value);
    void* skipped131[170];
    OrtStatus* (*RegisterExecutionProviderLibrary)(OrtEnv*, const char* name,
                                                   const vknn::PathChar* path);
    void* skipped302[1];
    OrtStatus* (*GetEpDevices)(const OrtEnv*, const OrtEpDevice* const** devices, size_t* count);
    OrtStatus* (*SessionOptionsAppendExecutionProvider_V2)(
        OrtSessionOptions*, OrtEnv*, const OrtEpDevice* const* devices, size_t device_count,
        const char* const* keys, const char* const* values, size_t option_count);
    void* skipped305[2];
    OrtHardwareDeviceType (*HardwareDevice_Type)(const OrtHardwareDevice*);
    uint32_t (*HardwareDevice_VendorId)(const OrtHardwareDevice*);
    void* skipped309[3];
    const char* (*EpDevice_EpName)(const OrtEpDevice*);
    void* skipped313[3];
    const OrtHardwareDevice* (*EpDevice_Device)(const OrtEpDevice*);
    const OrtEpApi* (*GetEpApi)();
};

// What the library's one exported function, OrtGetApiBase, points to.
struct OrtApiBase {
    const OrtApi* (*GetApi)(uint32_t version);
    const char* (*GetVersionString)();
};
// NOLINTEND(performance-enum-size, readability-identifier-naming)
