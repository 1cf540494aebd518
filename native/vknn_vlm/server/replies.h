// Words each reply for the client's protocol: the base one, or the version of its handshake.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "engine/engine.h"
#include "server/outbox.h"

namespace vknn {

class Replies {
public:
    explicit Replies(Outbox& outbox) : outbox_(outbox) {}

    // Sends the notices of the fallbacks that came before the handshake.
    void greet(int version);

    void send(int lane, std::string_view line, std::string_view payload = {});
    void send_floats(int lane, std::string_view name, const std::vector<float>& floats);

    // A step's tokens go out in one write, which wakes the client once.
    void queue_token(int lane, std::string_view line);
    void flush_tokens();

    void refuse(int lane, const Error& error);

    // If `work` throws an error or is cancelled, refuses the command and returns false.
    template <class Work>
    bool attempt(int lane, const Work& work) {
        try {
            work();
            return true;
        } catch (const Error& error) {
            refuse(lane, error);
        } catch (const Cancelled&) {
            refuse(lane, "cancelled", "as asked");
        }
        return false;
    }

    // Says on stderr that the CPU takes over. A client that has shaken hands, or later does, is
    // told too.
    void report_fallback(const Fallback& fallback);

private:
    void refuse(int lane, std::string_view kind, std::string_view reason);
    void flush_fallbacks();

    Outbox& outbox_;
    int version_ = 0;  // 0 before a handshake
    std::string queued_tokens_;
    std::vector<Fallback> queued_fallbacks_;
};

}  // namespace vknn
