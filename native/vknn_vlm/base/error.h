// Errors that reach the user as a sentence.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace vknn {

enum class Fault : uint8_t {
    usage,    // bad flags
    request,  // a command that cannot be carried out as sent
    context,  // the conversation does not fit
    model,    // the model file is unreadable, damaged or unsupported
    backend,  // the device or its driver failed
};

// Joins strings and numbers into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
    std::string text;
    const auto append = [&text](const auto& part) {
        if constexpr (std::is_arithmetic_v<std::decay_t<decltype(part)>>) {
            text += std::to_string(part);
        } else {
            text += part;
        }
    };
    (append(parts), ...);
    return text;
}

class Error : public std::runtime_error {
public:
    template <class... Parts>
    explicit Error(Fault fault, const Parts&... parts)
        : std::runtime_error(concat(parts...)), fault_(fault) {}

    Fault fault() const { return fault_; }

private:
    Fault fault_;
};

// Memory ran out, or something outside ended a child process. It says nothing about a backend.
struct Interrupted : Error {
    using Error::Error;
};

// The message with its remedy. Backends' errors lack one, because `auto` recovers without the user.
inline std::string explained(const Error& error) {
    return concat(error.what(), error.fault() == Fault::backend ? "; try --backend cpu" : "");
}

}  // namespace vknn
