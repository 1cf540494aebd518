#include "base/child.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "base/stopwatch.h"
#include "base/work.h"

namespace vknn {
namespace {

// Repeats `step`, which is Process::read or write, until `left` bytes have gone.
template <class Step>
Child::Result transfer(size_t left, int timeout_seconds, const std::function<void()>& on_wait,
                       const Step& step) {
    for (Stopwatch silence; left > 0; ++work_done) {
        const std::optional<size_t> count = step(left);
        if (!count) return Child::Result::closed;
        if (*count > 0) {
            left -= *count;
            silence = Stopwatch();
        } else if (silence.ms() > 1000.0 * timeout_seconds) {
            return Child::Result::timed_out;
        } else if (on_wait) {
            on_wait();
        }
    }
    return Child::Result::done;
}

}  // namespace

std::string Ending::text() const {
    switch (cause) {
        case Cause::exited: return "exited with " + detail;
        case Cause::crashed: return "crashed with " + detail;
        case Cause::hung: return "hung";
        case Cause::out_of_memory: return "was killed, probably for lack of memory";
        case Cause::stopped: return "was stopped by " + detail;
        case Cause::not_started: break;
    }
    return "could not be started";
}

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& variables)
    : process_(Process::start(command, variables)) {
    if (!process_) ending_ = {Ending::Cause::not_started};
}

Child::~Child() {
    if (ending_) return;
    process_->kill();
    ending();  // one that is blocked in a driver in the kernel may survive even that
}

Child::Result Child::read(std::string& bytes, size_t size, int timeout_seconds,
                          const std::function<void()>& on_wait) {
    if (!process_) return Result::closed;
    std::array<char, 1 << 16> part = {};
    return transfer(size - std::min(size, bytes.size()), timeout_seconds, on_wait,
                    [&](size_t left) {
                        const std::optional<size_t> count =
                            process_->read(part.data(), std::min(left, part.size()));
                        bytes.append(part.data(), count.value_or(0));
                        return count;
                    });
}

Child::Result Child::write(std::string_view bytes, int timeout_seconds) {
    if (!process_) return Result::closed;
    return transfer(bytes.size(), timeout_seconds, {}, [&](size_t left) {
        return process_->write(bytes.substr(bytes.size() - left));
    });
}

Ending Child::ending() {
    constexpr double kLimitMs = 3000;
    for (const Stopwatch clock; !ending_ && clock.ms() < kLimitMs; ++work_done) {
        ending_ = process_->ending();
        if (!ending_) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return ending_.value_or(Ending{Ending::Cause::hung});
}

}  // namespace vknn
