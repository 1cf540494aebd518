// Windows' own header, and what the files of this folder share.
#pragma once

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

namespace vknn::win32 {

struct HandleCloser {
    void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

// Between UTF-8 and Windows' UTF-16.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

// GetLastError as a phrase, in the user's language.
std::string last_error();

}  // namespace vknn::win32
