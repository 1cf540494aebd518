#include "vulkan/loader.h"

#include <string>

#include "base/error.h"
#include "base/library.h"
#include "vulkan/backend.h"

namespace vknn::vulkan {
namespace {

std::string explain(VkResult result) {
    switch (result) {
        case VK_ERROR_DEVICE_LOST: return "the GPU was lost";
        case VK_ERROR_INCOMPATIBLE_DRIVER: return "no driver is installed";
        case VK_ERROR_OUT_OF_HOST_MEMORY:
        case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of memory";
        default: return concat("error ", static_cast<int>(result));
    }
}

// On macOS, dlopen searches neither the Vulkan SDK's folder nor Homebrew's. MoltenVK alone also
// works, with no loader.
constexpr const char* kLibraries[] = {
#ifdef __APPLE__
    "libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib", "/opt/homebrew/lib/libvulkan.1.dylib",
    "libMoltenVK.dylib", "/usr/local/lib/libMoltenVK.dylib", "/opt/homebrew/lib/libMoltenVK.dylib",
#elif defined(_WIN32)
    "vulkan-1.dll",
#elif defined(__ANDROID__)
    "libvulkan.so",
#else
    "libvulkan.so.1",
    "libvulkan.so",
#endif
};

PFN_vkGetInstanceProcAddr open_loader() {
    std::string reasons;
    for (const char* name : kLibraries) {
        std::string problem;
        if (void* entry = load_symbol(name, "vkGetInstanceProcAddr", problem)) {
            return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
        }
        reasons += concat(reasons.empty() ? "" : "; ", problem);
    }
    throw Error(Fault::backend, "the Vulkan library cannot be opened (", reasons, ")");
}

template <class Function>
void find(PFN_vkGetInstanceProcAddr lookup, VkInstance instance, const char* name,
          Function& function) {
    function = reinterpret_cast<Function>(lookup(instance, name));
    if (!function) throw Error(Fault::backend, "the Vulkan library lacks ", name);
}

}  // namespace

void check(VkResult result, const char* action) {
    if (result == VK_SUCCESS) return;
    const std::string message = concat("Vulkan could not ", action, ": ", explain(result));
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
        throw OutOfMemory(Fault::backend, message);
    }
    throw Error(Fault::backend, message);
}

Api::Api() {
    const PFN_vkGetInstanceProcAddr lookup = open_loader();
    PFN_vkCreateInstance create = nullptr;
    find(lookup, nullptr, "vkCreateInstance", create);
    PFN_vkEnumerateInstanceExtensionProperties list_extensions = nullptr;
    find(lookup, nullptr, "vkEnumerateInstanceExtensionProperties", list_extensions);

    auto application = structure<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.pApplicationName = "vknn_vlm";
    application.apiVersion = VK_API_VERSION_1_1;
    auto info = structure<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    info.pApplicationInfo = &application;
    // Without this, the loader hides drivers that are layered on another API, such as MoltenVK.
    const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    const auto extensions =
        enumerate<VkExtensionProperties>([&](auto... list) { list_extensions(nullptr, list...); });
    if (contains(extensions, portability)) {
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
        info.enabledExtensionCount = 1;
        info.ppEnabledExtensionNames = &portability;
    }
    VkInstance handle = nullptr;
    check(create(&info, nullptr, &handle), "start");
    check_handle(handle, "start");

#define VKNN_FIND(name) find(lookup, handle, "vk" #name, name);
    VKNN_VULKAN_FUNCTIONS(VKNN_FIND)
#undef VKNN_FIND
    instance = {handle, [destroy = DestroyInstance](VkInstance old) { destroy(old, nullptr); }};
}

}  // namespace vknn::vulkan
