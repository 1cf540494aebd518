// A process that we started, and talk to over its standard input and output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vknn {

// How a child ended.
struct Ending {
    enum class Cause : uint8_t { exited, crashed, hung, out_of_memory, stopped, not_started };

    Cause cause;
    std::string detail = {};  // "status 7", "signal 11"

    // Completes "the child ...".
    std::string text() const;

    // Such an ending says nothing about the work that the child was doing.
    bool is_from_outside() const {
        return cause == Cause::out_of_memory || cause == Cause::stopped ||
               cause == Cause::not_started;
    }
};

// The system's part of a Child. No call waits for longer than kPollMs.
class Process {
public:
    static constexpr int kPollMs = 100;

    // Null if it cannot be started.
    static std::unique_ptr<Process> start(const std::vector<std::string>& command,
                                          const std::vector<std::string>& variables);
    virtual ~Process() = default;

    // Both return how many bytes went, which can be 0, or nothing once its end is closed.
    virtual std::optional<size_t> read(char* to, size_t room) = 0;
    virtual std::optional<size_t> write(std::string_view bytes) = 0;

    // Nothing while it runs. Neither is called again once there is an ending.
    virtual std::optional<Ending> ending() = 0;
    virtual void kill() = 0;
};

// It ends with this object. If we are killed, Linux and Windows end it too (Linux even with the
// thread that started it), and on macOS it finds its streams closed.
//
// Waiting for it counts as work, or the host would give up on us first.
class Child {
public:
    enum class Result : uint8_t { done, closed, timed_out };

    // It gets the `variables` (NAME=VALUE) in place of ours of those names.
    explicit Child(const std::vector<std::string>& command,
                   const std::vector<std::string>& variables = {});
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    // Appends to `bytes` until that has `size` of them. The timeout is for a silence. `on_wait` is
    // called several times a second during one, and may throw.
    Result read(std::string& bytes, size_t size, int timeout_seconds,
                const std::function<void()>& on_wait = {});
    Result write(std::string_view bytes, int timeout_seconds);

    // Waits a moment for it. One that still runs then counts as hung.
    Ending ending();

private:
    std::unique_ptr<Process> process_;
    std::optional<Ending> ending_;
};

}  // namespace vknn
