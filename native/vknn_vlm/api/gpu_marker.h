// An app cannot try a GPU's driver in another process. So a file marks the attempt, and one that is
// still there at the next start tells that the driver took the process down.
#pragma once

#include <mutex>
#include <string>

namespace vknn::api {

class GpuMarker {
public:
    // Throws a backend error if the driver is not to be tried. Another build tries it once more.
    explicit GpuMarker(const std::string& folder);
    GpuMarker(const GpuMarker&) = delete;
    GpuMarker& operator=(const GpuMarker&) = delete;
    ~GpuMarker();

private:
    std::unique_lock<std::mutex> turn_;  // or another thread would take our marker for a crash
    std::string path_;
};

}  // namespace vknn::api
