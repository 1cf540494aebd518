#include "base/files.h"

#include "base/windows/win32.h"

namespace vknn {

// A path of MAX_PATH characters or more must be absolute and have a prefix.
std::wstring native_path(const std::string& path) {
    std::wstring given = win32::widen(path);
    std::wstring full(GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
    full.resize(GetFullPathNameW(given.c_str(), full.size(), full.data(), nullptr));
    if (full.size() < MAX_PATH || full.rfind(LR"(\\?\)", 0) == 0) return given;
    return full.rfind(LR"(\\)", 0) == 0 ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

File open_file(const std::string& path) { return File(_wfopen(native_path(path).c_str(), L"rb")); }

File create_file(const std::string& path) {
    return File(_wfopen(native_path(path).c_str(), L"wb"));
}

void remove_file(const std::string& path) { DeleteFileW(native_path(path).c_str()); }

std::optional<std::string> replace_file(const std::string& from, const std::string& to) {
    const std::wstring old_name = native_path(from);
    const std::wstring new_name = native_path(to);
    if (MoveFileExW(old_name.c_str(), new_name.c_str(), MOVEFILE_REPLACE_EXISTING))
        return std::nullopt;
    return win32::last_error();
}

}  // namespace vknn
