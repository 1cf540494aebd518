#include "base/windows/win32.h"

#include <array>

#include "base/error.h"

namespace vknn::win32 {

std::wstring widen(std::string_view text) {
    std::wstring wide(text.size(), L'\0');
    wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    wide.data(), static_cast<int>(wide.size())));
    return wide;
}

std::string narrow(std::wstring_view text) {
    std::string bytes(3 * text.size(), '\0');
    bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                     bytes.data(), static_cast<int>(bytes.size()), nullptr,
                                     nullptr));
    return bytes;
}

std::string last_error() {
    constexpr DWORD kOneLine =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    const DWORD code = GetLastError();
    std::array<wchar_t, 512> text = {};
    const DWORD size =
        FormatMessageW(kOneLine, nullptr, code, 0, text.data(), text.size(), nullptr);
    if (size == 0) return concat("error ", code);
    const std::string sentence = narrow({text.data(), size});
    return sentence.substr(0, sentence.find_last_not_of(". \r\n") + 1);
}

}  // namespace vknn::win32
