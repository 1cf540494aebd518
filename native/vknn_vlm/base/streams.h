// Standard input and output as plain bytes. Not through stdio, whose lock a blocked thread would
// hold against the clean-up at exit.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace vknn {

// Standard input. It reads ahead, so a process has only one.
class Input {
public:
    static constexpr size_t kMaxLine = size_t{16} << 20;  // twice the ids of the largest context

    // False at the end of input. Of an overlong line, kMaxLine bytes and a little more are kept.
    bool line(std::string& text);

    // Skips the bytes if `to` is null.
    bool bytes(void* to, size_t count);

    // All that is left, or little more than `limit` bytes of it.
    std::string rest(size_t limit);

private:
    bool fill();

    // Waits for some bytes. Returns 0 at the end of input.
    static size_t read_some(char* to, size_t room);

    std::array<char, 1 << 15> buffer_ = {};
    std::string_view pending_;
};

// Takes standard output for itself. What drivers and libraries print there goes to stderr instead.
class Output {
public:
    // What becomes of all that others print, on either stream.
    enum class Noise : bool { shown, discarded };

    explicit Output(Noise noise = Noise::shown);

    // Ends the process if nobody reads any more.
    void write(std::string_view bytes) const;
    bool is_terminal() const;

private:
    static constexpr int kBrokenPipe = 141;  // the exit status that a shell gives for SIGPIPE

    int descriptor_;
};

}  // namespace vknn
