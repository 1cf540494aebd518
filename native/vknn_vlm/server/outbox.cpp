#include "server/outbox.h"

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/work.h"

namespace vknn {

void Outbox::send(std::string_view line, std::string_view payload) {
    const std::string message = concat(line, "\n", payload);
    const std::scoped_lock lock(mutex_);
    output_.write(message);
}

void Outbox::send_floats(std::string_view head, const std::vector<float>& floats) {
    const std::string_view bytes(reinterpret_cast<const char*>(floats.data()),
                                 floats.size() * sizeof(float));
    send(concat(head, " ", bytes.size()), bytes);
}

void Outbox::report_fallback(const std::string& cause) {
    std::fprintf(stderr, "vknn_vlm: the CPU takes over: %s\n", cause.c_str());
    unsent_fallback_ = cause;
    if (greeted_) greet();
}

void Outbox::greet() {
    greeted_ = true;
    if (!unsent_fallback_.empty()) send("FALLBACK " + std::exchange(unsent_fallback_, ""));
}

void Outbox::beat() {
    while (true) {
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
        if (busy_) send(concat("ALIVE work=", work_done.load()));
    }
}

}  // namespace vknn
