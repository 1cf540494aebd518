#include "accelerator/settings.h"

#include "base/error.h"
#include "base/parse.h"

namespace vknn::accelerator {

void Settings::assign(std::string_view assignment) {
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos)
        throw Error(Fault::usage, "--accelerator takes KEY=VALUE, not ", excerpt(assignment));
    assignments.emplace_back(assignment);

    const std::string key(assignment.substr(0, equals));
    const std::string_view value = assignment.substr(equals + 1);
    const std::map<std::string, std::string*> texts = {
        {"name", &name},      {"label", &label},     {"runtime", &runtime},
        {"plugin", &plugin},  {"wrapper", &wrapper}, {"provider", &provider},
        {"device", &device},  {"graph", &graph},     {"compiled", &compiled},
        {"partial", &partial}};
    if (const auto text = texts.find(key); text != texts.end()) {
        *text->second = value;
    } else if (key == "timeout") {
        timeout_seconds = parse_int("the accelerator's timeout", value, 1, 86400);
    } else {
        options[key] = value;
    }
}

}  // namespace vknn::accelerator
