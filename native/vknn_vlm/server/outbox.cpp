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

void Outbox::beat() {
    while (true) {
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
        if (busy_) send(concat("ALIVE work=", work_done.load()));
    }
}

}  // namespace vknn
