#include "base/files.h"

#include <cerrno>
#include <cstring>

namespace vknn {

std::string native_path(const std::string& path) { return path; }

File open_file(const std::string& path) { return File(std::fopen(path.c_str(), "rb")); }

File create_file(const std::string& path) { return File(std::fopen(path.c_str(), "wb")); }

void remove_file(const std::string& path) { std::remove(path.c_str()); }

std::optional<std::string> replace_file(const std::string& from, const std::string& to) {
    if (std::rename(from.c_str(), to.c_str()) == 0) return std::nullopt;
    return std::strerror(errno);
}

}  // namespace vknn
