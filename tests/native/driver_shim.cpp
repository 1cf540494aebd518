// A libvulkan.so.1 between the runner and the real loader. It logs calls, and imitates the limits
// and faults of phone drivers, which no software driver has. Environment variables control it:
//
//   SHIM_LOADER       the real library
//   SHIM_LOG          a file that gets a line for each recording, submission, pipeline and cache
//   SHIM_HARDWARE     report every device as an integrated GPU
//   SHIM_BASELINE     offer Vulkan 1.1 and no extension, and abort beyond Android's baseline limits
//   SHIM_PORTABILITY  offer only VK_KHR_portability_subset, and insist that it is enabled
//   SHIM_IDLE         skip the dispatches, when only the pipelines are of interest
//   SHIM_FAST         decide the self-test's timings. Their dispatches are skipped, and each
//                     submission is delayed once for each of these comma-separated texts that the
//                     trial's name lacks
//   SHIM_FAULT        one of these:
//                       pipeline, null       compiling fails, or succeeds with a null handle
//                       memory               allocating fails
//                       lost, crash, kill    submitting loses the device, aborts, or gets SIGKILL
//                       hang                 a submission never finishes
//                       block-start, block-compile, block-submit    that call never returns
//                       cold                 the first compile is slow, and each one lets the
//                                            clocks drop, which slows the next four submissions
//                       nan                  results are NaN
//                       OLD=NEW              this 32-bit word of each shader's code is replaced
//   SHIM_AFTER        the fault starts after this many submissions
//   SHIM_ONLY         the fault affects only processes with this text in their command line
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

std::map<std::string, PFN_vkVoidFunction> real_functions;
#define REAL(name) reinterpret_cast<PFN_vk##name>(real_functions.at("vk" #name))

struct Mapped {
    void* data;
    size_t size;
};
std::map<VkDeviceMemory, Mapped> memories;
size_t module_size = 0;  // of the last shader, which is enough to tell which it is
int submissions = 0;
int allocations = 0;
int dispatches = 0;        // in the recording
size_t last_copy = 0;      // its size
int slow_submissions = 0;  // until the clocks have risen
bool hung = false;

std::string setting(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

bool command_line_has(const std::string& text) {
    static const std::string line = [] {
        std::ifstream file("/proc/self/cmdline");
        return std::string(std::istreambuf_iterator<char>(file), {});
    }();
    return line.find(text) != std::string::npos;
}

bool strikes(const std::string& fault) {
    return setting("SHIM_FAULT") == fault && command_line_has(setting("SHIM_ONLY")) &&
           submissions >= std::atoi(setting("SHIM_AFTER").c_str());
}

bool timing_is_decided() {
    return !setting("SHIM_FAST").empty() && command_line_has("trial=time-");
}

void log(const std::string& line) {
    if (FILE* file = std::fopen(setting("SHIM_LOG").c_str(), "a")) {
        std::fprintf(file, "%s\n", line.c_str());
        std::fclose(file);
    }
}

void require(bool kept, const char* limit) {
    if (kept || setting("SHIM_BASELINE").empty()) return;
    std::fprintf(stderr, "beyond the baseline: %s\n", limit);
    std::abort();
}

// A hung driver would block here for ever. Aborting fails the test sooner.
void needs_idle_gpu() {
    if (!hung) return;
    log("would block");
    std::abort();
}

void hang() {
    hung = true;
    std::atexit(needs_idle_gpu);
}

void block_if(const char* fault) {
    if (!strikes(fault)) return;
    hang();
    while (true) pause();
}

VkResult EnumeratePhysicalDevices(VkInstance instance, uint32_t* count, VkPhysicalDevice* list) {
    block_if("block-start");
    return REAL(EnumeratePhysicalDevices)(instance, count, list);
}

void DestroyInstance(VkInstance instance, const VkAllocationCallbacks* a) {
    needs_idle_gpu();
    REAL(DestroyInstance)(instance, a);
}

void DestroyDevice(VkDevice device, const VkAllocationCallbacks* a) {
    needs_idle_gpu();
    REAL(DestroyDevice)(device, a);
}

VkResult DeviceWaitIdle(VkDevice device) {
    needs_idle_gpu();
    return REAL(DeviceWaitIdle)(device);
}

void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* p) {
    REAL(GetPhysicalDeviceProperties)(device, p);
    if (!setting("SHIM_HARDWARE").empty()) p->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (setting("SHIM_BASELINE").empty()) return;
    p->apiVersion = VK_API_VERSION_1_1;
    p->limits.maxStorageBufferRange = 128 << 20;
    p->limits.maxPerStageDescriptorStorageBuffers = 4;
    p->limits.maxComputeSharedMemorySize = 16 << 10;
    p->limits.maxComputeWorkGroupInvocations = 128;
    p->limits.maxTexelBufferElements = 65536;
    p->limits.minTexelBufferOffsetAlignment = 256;
    p->limits.maxPushConstantsSize = 128;
    p->limits.maxMemoryAllocationCount = 4096;
    p->limits.minStorageBufferOffsetAlignment = 256;
    std::fill_n(p->limits.maxComputeWorkGroupCount, 3, 65535);
}

VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char* layer,
                                            uint32_t* count, VkExtensionProperties* list) {
    if (!setting("SHIM_PORTABILITY").empty()) {
        *count = 1;
        if (list) *list = {"VK_KHR_portability_subset", 1};
        return VK_SUCCESS;
    }
    if (setting("SHIM_BASELINE").empty())
        return REAL(EnumerateDeviceExtensionProperties)(device, layer, count, list);
    *count = 0;
    return VK_SUCCESS;
}

VkResult CreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo* info,
                      const VkAllocationCallbacks* a, VkDevice* device) {
    require(!info->pNext && !info->pEnabledFeatures && info->enabledExtensionCount == 0,
            "features");
    VkDeviceCreateInfo passed = *info;
    if (!setting("SHIM_PORTABILITY").empty()) {
        if (info->enabledExtensionCount != 1 ||
            std::strcmp(info->ppEnabledExtensionNames[0], "VK_KHR_portability_subset") != 0) {
            return VK_ERROR_INITIALIZATION_FAILED;
        }
        passed.enabledExtensionCount = 0;
    }
    return REAL(CreateDevice)(gpu, &passed, a, device);
}

VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                        const VkAllocationCallbacks* a, VkDeviceMemory* memory) {
    if (strikes("memory")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    require(++allocations <= 4096, "allocations");
    const VkResult result = REAL(AllocateMemory)(device, info, a, memory);
    memories[*memory] = {nullptr, info->allocationSize};
    return result;
}

void FreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* a) {
    needs_idle_gpu();
    --allocations;
    REAL(FreeMemory)(device, memory, a);
}

VkResult MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                   VkMemoryMapFlags flags, void** data) {
    const VkResult result = REAL(MapMemory)(device, memory, offset, size, flags, data);
    memories[memory].data = *data;
    return result;
}

VkResult InvalidateMappedMemoryRanges(VkDevice device, uint32_t count,
                                      const VkMappedMemoryRange* ranges) {
    const Mapped& results = memories[ranges->memory];
    if (!setting("SHIM_IDLE").empty()) std::memset(results.data, 0, results.size);
    if (strikes("nan")) std::memset(results.data, 0xFF, results.size);
    return REAL(InvalidateMappedMemoryRanges)(device, count, ranges);
}

VkResult CreateBufferView(VkDevice device, const VkBufferViewCreateInfo* info,
                          const VkAllocationCallbacks* a, VkBufferView* view) {
    require(info->range <= 65536 * 16, "a texel buffer's size");
    require(info->offset % 256 == 0, "a texel buffer's offset");
    return REAL(CreateBufferView)(device, info, a, view);
}

void UpdateDescriptorSets(VkDevice device, uint32_t count, const VkWriteDescriptorSet* writes,
                          uint32_t copy_count, const VkCopyDescriptorSet* copies) {
    for (uint32_t i = 0; i < count; ++i) {
        require(writes[i].dstBinding < 4, "storage buffers");
        require(writes[i].pBufferInfo->range <= 128 << 20, "a binding's size");
        require(writes[i].pBufferInfo->offset % 256 == 0, "a binding's offset");
    }
    REAL(UpdateDescriptorSets)(device, count, writes, copy_count, copies);
}

VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                             const VkAllocationCallbacks* a, VkPipelineCache* cache) {
    log("cache " + std::to_string(info->initialDataSize));
    return REAL(CreatePipelineCache)(device, info, a, cache);
}

VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                            const VkAllocationCallbacks* a, VkShaderModule* module) {
    module_size = info->codeSize;
    std::vector<uint32_t> code(info->pCode, info->pCode + info->codeSize / 4);
    const std::string fault = setting("SHIM_FAULT");
    uint32_t old_word = 0;
    uint32_t new_word = 0;
    if (std::sscanf(fault.c_str(), "%u=%u", &old_word, &new_word) == 2 && strikes(fault)) {
        std::replace(code.begin(), code.end(), old_word, new_word);
    }
    VkShaderModuleCreateInfo patched = *info;
    patched.pCode = code.data();
    return REAL(CreateShaderModule)(device, &patched, a, module);
}

VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                const VkComputePipelineCreateInfo* infos,
                                const VkAllocationCallbacks* a, VkPipeline* pipelines) {
    block_if("block-compile");
    if (strikes("cold")) {
        static bool is_first = true;
        if (std::exchange(is_first, false)) usleep(600000);
        slow_submissions = 4;
    }
    if (strikes("pipeline")) return VK_ERROR_INITIALIZATION_FAILED;
    if (strikes("null")) {
        *pipelines = VK_NULL_HANDLE;
        return VK_SUCCESS;
    }
    std::string line = "pipeline " + std::to_string(module_size);
    const VkSpecializationInfo& constants = *infos->stage.pSpecializationInfo;
    for (uint32_t i = 0; i < constants.mapEntryCount; ++i)
        line += " " + std::to_string(static_cast<const int*>(constants.pData)[i]);
    log(line);
    return REAL(CreateComputePipelines)(device, cache, count, infos, a, pipelines);
}

VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
    log("record");
    dispatches = 0;
    return REAL(BeginCommandBuffer)(commands, info);
}

void CmdPushConstants(VkCommandBuffer commands, VkPipelineLayout layout, VkShaderStageFlags stages,
                      uint32_t offset, uint32_t size, const void* values) {
    require(offset + size <= 128, "push constants");
    REAL(CmdPushConstants)(commands, layout, stages, offset, size, values);
}

void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    require(std::max({x, y, z}) <= 65535, "workgroups");
    ++dispatches;
    if (setting("SHIM_IDLE").empty() && !timing_is_decided()) REAL(CmdDispatch)(commands, x, y, z);
}

void CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                   const VkBufferCopy* regions) {
    last_copy = regions->size;
    REAL(CmdCopyBuffer)(commands, from, to, count, regions);
}

VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
    if (strikes("crash")) std::abort();
    if (strikes("kill")) std::raise(SIGKILL);
    block_if("block-submit");
    if (strikes("hang")) {
        hang();
        return VK_SUCCESS;  // with nothing submitted, so the fence is never signalled
    }
    if (timing_is_decided() && dispatches > 0) {
        std::istringstream texts(setting("SHIM_FAST"));
        for (std::string text; std::getline(texts, text, ',');) {
            if (!command_line_has(text)) usleep(30000);
        }
    }
    if (slow_submissions > 0 && dispatches > 0) {
        --slow_submissions;
        usleep(160000);
    }
    if (strikes("lost")) return VK_ERROR_DEVICE_LOST;
    ++submissions;
    log("submit " + std::to_string(dispatches) + " " + std::to_string(last_copy));
    return REAL(QueueSubmit)(queue, count, infos, fence);
}

VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                       uint64_t timeout_ns) {
    if (hung) log("wait " + std::to_string(timeout_ns / 1'000'000'000));
    return REAL(WaitForFences)(device, count, fences, all, hung ? 1'000'000 : timeout_ns);
}

}  // namespace

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
#define OURS(name)                                             \
    {                                                          \
        "vk" #name, reinterpret_cast<PFN_vkVoidFunction>(name) \
    }
    static const std::map<std::string, PFN_vkVoidFunction> ours = {
        OURS(GetPhysicalDeviceProperties),
        OURS(EnumerateDeviceExtensionProperties),
        OURS(CreateDevice),
        OURS(AllocateMemory),
        OURS(FreeMemory),
        OURS(MapMemory),
        OURS(InvalidateMappedMemoryRanges),
        OURS(UpdateDescriptorSets),
        OURS(CreatePipelineCache),
        OURS(CreateShaderModule),
        OURS(CreateComputePipelines),
        OURS(BeginCommandBuffer),
        OURS(CmdPushConstants),
        OURS(CmdDispatch),
        OURS(CmdCopyBuffer),
        OURS(QueueSubmit),
        OURS(WaitForFences),
        OURS(DeviceWaitIdle),
        OURS(DestroyDevice),
        OURS(DestroyInstance),
        OURS(EnumeratePhysicalDevices),
        OURS(CreateBufferView)};
    static const auto lookup = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(
        dlopen(setting("SHIM_LOADER").c_str(), RTLD_NOW | RTLD_DEEPBIND), "vkGetInstanceProcAddr"));
    real_functions[name] = lookup(instance, name);
    return ours.count(name) ? ours.at(name) : real_functions[name];
}
