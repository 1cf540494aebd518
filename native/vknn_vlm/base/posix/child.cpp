#include "base/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"

#ifdef __linux__
#include <sys/prctl.h>
#else
extern char** environ;
#endif

namespace vknn {
namespace {

using Cause = Ending::Cause;

constexpr int kExecFailed = 127;

std::vector<std::string> with_our_environment(std::vector<std::string> variables) {
    for (char* const* ours = environ; *ours; ++ours) {
        const std::string_view line = *ours;
        const std::string_view start = line.substr(0, line.find('=') + 1);
        const auto has_name = [&](const std::string& other) { return other.rfind(start, 0) == 0; };
        if (std::none_of(variables.begin(), variables.end(), has_name))
            variables.emplace_back(line);
    }
    return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    return pointers;
}

// Other threads may hold locks, so the child allocates nothing between fork and exec.
pid_t spawn(std::vector<char*> arguments, std::vector<char*> variables, int channel) {
    const pid_t child = fork();
    if (child != 0) return child;
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    environ = variables.data();
    execvp(arguments[0], arguments.data());
    _exit(kExecFailed);
}

Ending ending_of(int status) {
    if (!WIFSIGNALED(status)) {
        if (WEXITSTATUS(status) == kExecFailed) return {Cause::not_started};
        return {Cause::exited, concat("status ", WEXITSTATUS(status))};
    }
    const int signal = WTERMSIG(status);
    if (signal == SIGKILL) return {Cause::out_of_memory};  // what Linux and Android then send
    const bool asked = signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
    return {asked ? Cause::stopped : Cause::crashed, concat("signal ", signal)};
}

// Over a socket, since writing to a pipe that it has closed would raise SIGPIPE.
class PosixProcess final : public Process {
public:
    PosixProcess(pid_t id, int socket) : id_(id), socket_(socket) {
        fcntl(socket_, F_SETFL, O_NONBLOCK);
#ifdef SO_NOSIGPIPE  // macOS's own form of MSG_NOSIGNAL
        const int on = 1;
        setsockopt(socket_, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
#endif
    }
    ~PosixProcess() override { close(socket_); }

    std::optional<size_t> read(char* to, size_t room) override {
        return await(POLLIN) ? count_of(recv(socket_, to, room, 0)) : 0;
    }

    std::optional<size_t> write(std::string_view bytes) override {
        return await(POLLOUT) ? count_of(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL))
                              : 0;
    }

    std::optional<Ending> ending() override {
        int status = 0;
        const pid_t ended = waitpid(id_, &status, WNOHANG);
        if (ended == id_ || (ended < 0 && errno == ECHILD)) return ending_of(status);
        return std::nullopt;
    }

    void kill() override { ::kill(id_, SIGKILL); }

private:
    bool await(short event) const {
        pollfd waited = {socket_, event, 0};
        return poll(&waited, 1, kPollMs) > 0;
    }

    static std::optional<size_t> count_of(ssize_t result) {
        if (result > 0) return result;
        if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
        return std::nullopt;
    }

    pid_t id_;
    int socket_;
};

}  // namespace

std::unique_ptr<Process> Process::start(const std::vector<std::string>& command,
                                        const std::vector<std::string>& variables) {
    std::vector<std::string> arguments = command;
    std::vector<std::string> environment = with_our_environment(variables);
    std::array<int, 2> ends = {};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return nullptr;
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    const pid_t id = spawn(pointers_to(arguments), pointers_to(environment), ends[1]);
    close(ends[1]);
    if (id > 0) return std::make_unique<PosixProcess>(id, ends[0]);
    close(ends[0]);
    return nullptr;
}

}  // namespace vknn
