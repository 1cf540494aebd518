// This process's command line, standard streams and shared libraries.
#include "base/windows/win32.h"
// After windows.h, which they need.
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/library.h"
#include "base/streams.h"
#include "base/system.h"

namespace vknn {
namespace {

constexpr int kStdin = 0;
constexpr int kStdout = 1;
constexpr int kStderr = 2;

int input = kStdin;

void point_at_nothing(int descriptor) {
    const int nowhere = _open("NUL", _O_RDWR | _O_BINARY);
    if (nowhere < 0) return;
    _dup2(nowhere, descriptor);
    _close(nowhere);
}

std::string own_path() {
    std::wstring path(UNICODE_STRING_MAX_CHARS, L'\0');
    path.resize(GetModuleFileNameW(nullptr, path.data(), path.size()));
    return win32::narrow(path);
}

}  // namespace

// main's own arguments are in a code page, which cannot hold every path.
std::vector<std::string> start_up(int /*argc*/, char** /*argv*/) {
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);  // a crash opens no dialog
    for (const int descriptor : {kStdin, kStdout, kStderr}) _setmode(descriptor, _O_BINARY);

    // While a thread waits for a pipe, other calls on that pipe wait too. A driver's C library may
    // examine standard input as it loads, so that must not be the pipe which we read.
    input = _dup(kStdin);
    point_at_nothing(kStdin);

    std::vector<std::string> words = {own_path()};
    int count = 0;
    wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
    for (int i = 1; i < count; ++i) words.push_back(win32::narrow(wide[i]));
    LocalFree(static_cast<void*>(wide));
    return words;
}

int64_t process_id() { return GetCurrentProcessId(); }

size_t Input::read_some(char* to, size_t room) { return std::max(_read(input, to, room), 0); }

Output::Output(Noise noise) : descriptor_(_dup(kStdout)) {
    if (noise == Noise::discarded) point_at_nothing(kStderr);
    _dup2(kStderr, kStdout);
}

void Output::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const int written =
            _write(descriptor_, bytes.data(), std::min<size_t>(bytes.size(), INT_MAX));
        if (written < 0) std::_Exit(kBrokenPipe);
        bytes.remove_prefix(written);
    }
}

bool Output::is_terminal() const { return _isatty(descriptor_) != 0; }

// A bare name is sought beside the runner and in the system's folder, but never in the current one.
// A path must be absolute, and what that library needs may lie beside it.
void* load_symbol(const std::string& library, const char* symbol, std::string& problem) {
    const bool is_path = library.find_first_of("/\\") != std::string::npos;
    const DWORD places =
        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_path ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
    const std::wstring name = is_path ? native_path(library) : win32::widen(library);
    HMODULE module = LoadLibraryExW(name.c_str(), nullptr, places);
    if (FARPROC address = module ? GetProcAddress(module, symbol) : nullptr) {
        return reinterpret_cast<void*>(address);
    }
    problem = concat(library, ": ", win32::last_error());
    return nullptr;
}

}  // namespace vknn
