#include "server/replies.h"

#include <cstdio>
#include <utility>

#include "protocol.h"

namespace vknn {
namespace {

std::string on_lane(int lane, std::string_view line) {
    return lane == 0 ? std::string(line) : concat("@", lane, " ", line);
}

}  // namespace

void Replies::greet(int version) {
    version_ = version;
    flush_fallbacks();
}

void Replies::send(int lane, std::string_view line, std::string_view payload) {
    outbox_.send(on_lane(lane, line), payload);
}

void Replies::send_floats(int lane, std::string_view name, const std::vector<float>& floats) {
    outbox_.send_floats(on_lane(lane, name), floats);
}

void Replies::queue_token(int lane, std::string_view line) {
    if (!queued_tokens_.empty()) queued_tokens_ += '\n';
    queued_tokens_ += on_lane(lane, line);
}

void Replies::flush_tokens() {
    if (!queued_tokens_.empty()) outbox_.send(std::exchange(queued_tokens_, ""));
}

void Replies::refuse(int lane, const Error& error) {
    refuse(lane, error_code(error.fault()), explained(error));
}

void Replies::refuse(int lane, std::string_view kind, std::string_view reason) {
    if (version_ == 0) std::fputs(concat("vknn_vlm: ", reason, "\n").c_str(), stderr);
    send(lane, version_ == 0 ? "ERR" : concat("ERR ", kind, " ", reason));
}

void Replies::report_fallback(const Fallback& fallback) {
    std::fprintf(stderr, "vknn_vlm: the CPU takes over: %s\n", fallback.cause.c_str());
    queued_fallbacks_.push_back(fallback);
    if (version_ > 0) flush_fallbacks();
}

void Replies::flush_fallbacks() {
    for (const auto& [backend, cause] : std::exchange(queued_fallbacks_, {})) {
        const std::string field = version_ >= 2 ? concat("backend=", backend, " ") : "";
        outbox_.send(concat("FALLBACK ", field, cause));
    }
}

}  // namespace vknn
