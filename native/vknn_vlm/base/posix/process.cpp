// This process's command line, standard streams and shared libraries.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/library.h"
#include "base/streams.h"
#include "base/system.h"

namespace vknn {

// argv[0] serves to start us again, since we never change the folder or PATH. /proc/self/exe would
// name the emulator or the linker, where one of them runs us.
std::vector<std::string> start_up(int argc, char** argv) { return {argv, argv + argc}; }

int64_t process_id() { return getpid(); }

size_t Input::read_some(char* to, size_t room) {
    while (true) {
        const ssize_t count = read(STDIN_FILENO, to, room);
        if (count >= 0) return count;
        if (errno != EINTR) return 0;
    }
}

Output::Output(Noise noise) : descriptor_(dup(STDOUT_FILENO)) {
    if (noise == Noise::discarded) {
        if (const int nowhere = open("/dev/null", O_WRONLY); nowhere >= 0)
            dup2(nowhere, STDERR_FILENO);
    }
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

void Output::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(written);
        } else if (errno != EINTR) {
            std::_Exit(kBrokenPipe);
        }
    }
}

bool Output::is_terminal() const { return isatty(descriptor_) != 0; }

void* load_symbol(const std::string& library, const char* symbol, std::string& problem) {
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (void* address = handle ? dlsym(handle, symbol) : nullptr) return address;
    const char* reason = dlerror();
    problem = reason ? reason : library;
    return nullptr;
}

}  // namespace vknn
