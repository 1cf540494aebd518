#include "base/child.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cwchar>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/stopwatch.h"
#include "base/windows/win32.h"

namespace vknn {
namespace {

using Cause = Ending::Cause;
using win32::Handle;

// A write that does not wait moves nothing unless all of it fits, so the pipe holds many.
constexpr DWORD kPipeBytes = 4 << 20;
constexpr size_t kWriteBytes = 64 << 10;

// Quoted as CommandLineToArgvW reads it: backslashes are doubled only before a quotation mark.
std::wstring command_line(const std::vector<std::string>& command) {
    std::string line;
    for (const std::string& word : command) {
        line += line.empty() ? "\"" : " \"";
        size_t backslashes = 0;
        for (const char c : word) {
            if (c == '"') line.append(backslashes + 1, '\\');
            backslashes = c == '\\' ? backslashes + 1 : 0;
            line += c;
        }
        line.append(backslashes, '\\') += '"';
    }
    return win32::widen(line);
}

// Each variable ends in a null, and the string's own ends the block. Names ignore case.
std::wstring environment_block(const std::vector<std::string>& variables) {
    std::vector<std::wstring> lines;
    for (const std::string& variable : variables) lines.push_back(win32::widen(variable));
    wchar_t* ours = GetEnvironmentStringsW();
    for (const wchar_t* next = ours; *next; next += std::wcslen(next) + 1) {
        const size_t name_size = std::wstring_view(next).find(L'=', 1) + 1;
        const auto has_name = [&](const std::wstring& line) {
            return _wcsnicmp(line.c_str(), next, name_size) == 0;
        };
        if (std::none_of(lines.begin(), lines.end(), has_name)) lines.emplace_back(next);
    }
    FreeEnvironmentStringsW(ours);
    std::wstring block;
    for (const std::wstring& line : lines) block += line + L'\0';
    return block;
}

struct Pipe {
    Pipe() {
        HANDLE from = nullptr;
        HANDLE to = nullptr;
        if (!CreatePipe(&from, &to, nullptr, kPipeBytes)) return;
        reading.reset(from);
        writing.reset(to);
    }

    Handle reading, writing;
};

Handle inheritable_copy(HANDLE handle) {
    HANDLE copy = nullptr;
    DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, TRUE,
                    DUPLICATE_SAME_ACCESS);
    return Handle(copy);
}

// Windows ends a job's processes when its last handle closes, as it does if we are killed.
Handle make_job() {
    Handle job(CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
}

// The child inherits its three streams and nothing else, or it would hold the host's pipes open.
Handle spawn(const std::vector<std::string>& command, const std::vector<std::string>& variables,
             HANDLE input, HANDLE output, HANDLE job) {
    const std::array streams = {inheritable_copy(input), inheritable_copy(output),
                                inheritable_copy(GetStdHandle(STD_ERROR_HANDLE))};
    std::array<HANDLE, 3> inherited = {streams[0].get(), streams[1].get(), streams[2].get()};
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    std::vector<char> attributes(size);

    STARTUPINFOEXW startup = {};
    startup.StartupInfo.cb = sizeof startup;
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdInput = inherited[0];
    startup.StartupInfo.hStdOutput = inherited[1];
    startup.StartupInfo.hStdError = inherited[2];
    startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
    if (!InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size)) return nullptr;

    constexpr DWORD kFlags = CREATE_NO_WINDOW | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT |
                             EXTENDED_STARTUPINFO_PRESENT;
    PROCESS_INFORMATION info = {};
    const bool started =
        UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  static_cast<void*>(inherited.data()),
                                  sizeof(HANDLE) * (inherited[2] ? 3 : 2), nullptr, nullptr) &&
        CreateProcessW(native_path(command[0]).c_str(), command_line(command).data(), nullptr,
                       nullptr, TRUE, kFlags, environment_block(variables).data(), nullptr,
                       &startup.StartupInfo, &info);
    DeleteProcThreadAttributeList(startup.lpAttributeList);
    if (!started) return nullptr;
    const Handle thread(info.hThread);
    AssignProcessToJobObject(job, info.hProcess);
    ResumeThread(thread.get());
    return Handle(info.hProcess);
}

// A process that an exception ends has that exception's code as its status.
Ending ending_of(DWORD status) {
    constexpr DWORD kFirstException = 0x80000000;
    constexpr DWORD kCommitmentLimit = 0xC000012D;
    if (status == STATUS_CONTROL_C_EXIT) return {Cause::stopped, "Ctrl-C"};
    if (status == STATUS_NO_MEMORY || status == kCommitmentLimit) return {Cause::out_of_memory};
    if (status < kFirstException) return {Cause::exited, concat("status ", status)};
    std::array<char, 32> text = {};
    std::snprintf(text.data(), text.size(), "exception 0x%08lX", status);
    return {Cause::crashed, text.data()};
}

// Nothing can wait for an anonymous pipe with a timeout, so it is polled.
class WindowsProcess final : public Process {
public:
    WindowsProcess(Handle job, Handle process, Handle to_child, Handle from_child)
        : job_(std::move(job)),
          process_(std::move(process)),
          to_child_(std::move(to_child)),
          from_child_(std::move(from_child)) {
        DWORD mode = PIPE_NOWAIT;
        SetNamedPipeHandleState(to_child_.get(), &mode, nullptr, nullptr);
    }

    std::optional<size_t> read(char* to, size_t room) override {
        return poll([&](DWORD& count) {
            HANDLE pipe = from_child_.get();
            return PeekNamedPipe(pipe, nullptr, 0, nullptr, &count, nullptr) &&
                   (count == 0 ||
                    ReadFile(pipe, to, std::min<size_t>(room, count), &count, nullptr));
        });
    }

    std::optional<size_t> write(std::string_view bytes) override {
        const size_t size = std::min(bytes.size(), kWriteBytes);
        return poll([&](DWORD& count) {
            return WriteFile(to_child_.get(), bytes.data(), size, &count, nullptr);
        });
    }

    std::optional<Ending> ending() override {
        if (WaitForSingleObject(process_.get(), 0) != WAIT_OBJECT_0) return std::nullopt;
        DWORD status = 0;
        GetExitCodeProcess(process_.get(), &status);
        return ending_of(status);
    }

    void kill() override { TerminateProcess(process_.get(), 1); }

private:
    // `attempt` sets how many bytes went, and returns false once the pipe is closed.
    template <class Attempt>
    static std::optional<size_t> poll(const Attempt& attempt) {
        for (const Stopwatch clock; clock.ms() < kPollMs; Sleep(1)) {
            DWORD count = 0;
            if (!attempt(count)) return std::nullopt;
            if (count > 0) return count;
        }
        return 0;
    }

    Handle job_, process_, to_child_, from_child_;
};

}  // namespace

std::unique_ptr<Process> Process::start(const std::vector<std::string>& command,
                                        const std::vector<std::string>& variables) {
    Pipe input;
    Pipe output;
    if (!input.reading || !output.reading) return nullptr;
    Handle job = make_job();
    Handle process =
        spawn(command, variables, input.reading.get(), output.writing.get(), job.get());
    if (!process) return nullptr;
    return std::make_unique<WindowsProcess>(std::move(job), std::move(process),
                                            std::move(input.writing), std::move(output.reading));
}

}  // namespace vknn
