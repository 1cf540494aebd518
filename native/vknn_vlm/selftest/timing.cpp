#include "selftest/timing.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/parse.h"
#include "base/stopwatch.h"

namespace vknn::selftest {
namespace {

// A phone's GPU idles while its driver compiles, and its governor raises the clock in steps.
constexpr int kWarmUpMs = 500;

// One run can be disturbed, so there are a few, unless they would keep the user waiting.
constexpr int kMinRuns = 3;
constexpr double kMaxMsForMinRuns = 1000;

int warm_up_ms() {
    const char* chosen = std::getenv("VKNN_WARM_UP_MS");
    return chosen && *chosen ? parse_int("VKNN_WARM_UP_MS", chosen, 1, 60000) : kWarmUpMs;
}

}  // namespace

double steady_ms(const std::function<void()>& run) {
    const int warm_up = warm_up_ms();
    run();  // compiles, which on a phone can take longer than all that follows
    for (const Stopwatch warming; warming.ms() < warm_up;) run();

    double best = HUGE_VAL;
    const Stopwatch total;
    int runs = 0;
    do {
        const Stopwatch clock;
        run();
        best = std::min(best, clock.ms());
        ++runs;
    } while (total.ms() < warm_up / 2.0 || (runs < kMinRuns && total.ms() < kMaxMsForMinRuns));
    return best;
}

}  // namespace vknn::selftest
