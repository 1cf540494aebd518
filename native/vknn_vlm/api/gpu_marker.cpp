#include "api/gpu_marker.h"

#include "base/error.h"
#include "base/files.h"
#include "build_id.h"
#include "vulkan/hang.h"

namespace vknn::api {
namespace {

std::mutex attempts;

}  // namespace

GpuMarker::GpuMarker(const std::string& folder) : turn_(attempts), path_(folder + "/gpu.marker") {
    if (read_cache_file(path_) == kBuildId) {
        throw Error(Fault::backend, "an earlier attempt to use the GPU never ended, so its driver ",
                    "may have crashed; to try it again, delete ", path_);
    }
    write_cache_file(path_, kBuildId);
    if (read_cache_file(path_) != kBuildId) {
        throw Error(Fault::backend, "the GPU is not tried, since ", path_,
                    " cannot be written; name a folder that exists");
    }
}

GpuMarker::~GpuMarker() {
    if (!vulkan::driver_hung) remove_file(path_);
}

}  // namespace vknn::api
