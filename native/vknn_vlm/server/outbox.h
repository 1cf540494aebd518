#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/streams.h"

namespace vknn {

// Replies on standard output, each written whole and at once, from any thread.
class Outbox {
public:
    // A line, and the bytes that it announces. Ends the process if nobody reads any more.
    void send(std::string_view line, std::string_view payload = {});

    // The line `head` with the number of bytes appended, and then the floats.
    void send_floats(std::string_view head, const std::vector<float>& floats);

    void set_busy(bool busy) { busy_ = busy; }

    // The heartbeat thread: sends the work counter twice a second while the runner is busy.
    [[noreturn]] void beat();

private:
    Output output_;
    std::mutex mutex_;
    std::atomic<bool> busy_{true};
};

}  // namespace vknn
