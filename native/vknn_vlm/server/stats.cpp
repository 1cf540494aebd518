#include "server/stats.h"

#include <algorithm>

#include "backend/profile.h"
#include "base/error.h"
#include "base/system.h"

namespace vknn {
namespace {

std::string quote(std::string text) {
    std::replace_if(
        text.begin(), text.end(),
        [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
    return concat("\"", text, "\"");
}

std::string describe(Backend& backend, const std::string& device) {
    std::string json = concat(R"({"device":)", quote(device));
    if (auto* profiled = dynamic_cast<ProfilingBackend*>(&backend)) {
        std::string operations;
        for (const auto& [key, totals] : profiled->take()) {
            operations += concat(operations.empty() ? "" : ",", R"({"name":)", quote(key.second),
                                 R"(,"one_row":)", key.first ? "true" : "false", R"(,"calls":)",
                                 totals.calls, R"(,"ms":)", totals.ms, R"(,"products":)",
                                 totals.products, R"(,"bytes":)", totals.bytes, "}");
        }
        const Peaks peaks = backend.measure_peaks();
        json += concat(R"(,"operations":[)", operations, R"(],"peaks":{"bytes":)", peaks.bytes,
                       R"(,"float_products":)", peaks.float_products, R"(,"int_products":)",
                       peaks.int_products, "}");
    }
    return json + "}";
}

}  // namespace

std::string stats_json(const Engine& engine) {
    const int64_t peak = peak_memory_bytes();  // before measuring the bandwidth adds to it
    const auto& [vision, decoder, accelerated] = engine.backends();
    return concat(R"({"peak_bytes":)", peak, R"(,"vision":)",
                  describe(*vision, accelerated ? accelerated->device() : vision->device()),
                  R"(,"decoder":)", describe(*decoder, decoder->device()), "}");
}

}  // namespace vknn
