// One pass for each axis, with weights in fixed point, and rounding to 8 bits after each.
#include "image/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace vknn {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

double sinc(double x) {
    constexpr double kPi = 3.14159265358979323846;
    return x == 0 ? 1 : std::sin(x * kPi) / (x * kPi);
}

double radius_of(Filter filter) {
    return filter == Filter::lanczos ? 3 : filter == Filter::bicubic ? 2 : 1;
}

double weight_at(double distance, Filter filter) {
    const double x = std::abs(distance);
    if (x >= radius_of(filter)) return 0;
    if (filter == Filter::lanczos) return sinc(x) * sinc(x / 3);
    if (filter == Filter::bilinear) return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;  // Keys'
}

// The pixels from `first` on that make one of the result.
struct Taps {
    size_t first;
    std::vector<int32_t> weights;
};

std::vector<Taps> taps_for(int from, int to, Filter filter) {
    const double step = static_cast<double>(from) / to;
    const double blur = std::max(step, 1.0);
    const double reach = radius_of(filter) * blur;
    std::vector<Taps> all;
    for (int i = 0; i < to; ++i) {
        const double centre = (i + 0.5) * step;
        const int first = std::max(static_cast<int>(std::floor(centre - reach + 0.5)), 0);
        const int end = std::min(static_cast<int>(std::floor(centre + reach + 0.5)), from);
        std::vector<double> exact;
        for (int at = first; at < end; ++at)
            exact.push_back(weight_at((at - centre + 0.5) * (1 / blur), filter));
        const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
        Taps& taps = all.emplace_back(Taps{static_cast<size_t>(first), {}});
        for (const double weight : exact)
            taps.weights.push_back(std::lround(weight / total * (1 << kFractionBits)));
    }
    return all;
}

uint8_t level_of(int32_t sum) { return std::clamp(sum >> kFractionBits, 0, 255); }

Rgb with_width(const Rgb& picture, int width, Filter filter) {
    const std::vector<Taps> columns = taps_for(picture.width, width, filter);
    Rgb result(width, picture.height);
    uint8_t* out = result.bytes.data();
    for (int y = 0; y < picture.height; ++y) {
        for (const Taps& taps : columns) {
            std::array<int32_t, 3> sums = {kHalf, kHalf, kHalf};
            const uint8_t* in = picture.row(y) + 3 * taps.first;
            for (const int32_t weight : taps.weights) {
                for (int32_t& sum : sums) sum += *in++ * weight;
            }
            out = std::transform(sums.begin(), sums.end(), out, level_of);
        }
    }
    return result;
}

Rgb with_height(const Rgb& picture, int height, Filter filter) {
    Rgb result(picture.width, height);
    uint8_t* out = result.bytes.data();
    std::vector<int32_t> sums;
    for (const Taps& taps : taps_for(picture.height, height, filter)) {
        sums.assign(picture.stride(), kHalf);
        const uint8_t* in = picture.row(taps.first);
        for (const int32_t weight : taps.weights) {
            for (int32_t& sum : sums) sum += *in++ * weight;
        }
        out = std::transform(sums.begin(), sums.end(), out, level_of);
    }
    return result;
}

}  // namespace

Rgb resized(Rgb picture, int width, int height, Filter filter) {
    // The order of the passes shows in the result. This is the rule of Pillow 13.
    const int rows_lost = picture.height - height;
    if (rows_lost > std::max(2 * (picture.width - width), 0))
        picture = with_height(picture, height, filter);
    if (picture.width != width) picture = with_width(picture, width, filter);
    if (picture.height != height) picture = with_height(picture, height, filter);
    return picture;
}

}  // namespace vknn
