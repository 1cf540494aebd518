#include "image/background.h"

#include <algorithm>
#include <cmath>

namespace vknn {
namespace {

constexpr double kSampleEdge = 1024;
constexpr int kFaintestInk = 32;  // opacity
constexpr int kLight = 215;       // grey levels that hardly show on white, and on black
constexpr int kDark = 70;
constexpr double kLeastClear = 0.05;  // of the picture
constexpr double kLeastLost = 0.1;    // of the outline
constexpr int kClear = -1;

// The picture at no more than kSampleEdge, as grey levels and kClear.
class Sample {
public:
    explicit Sample(const PixelView& rgba) {
        const double scale = std::min(kSampleEdge / std::max(rgba.width, rgba.height), 1.0);
        width_ = std::max(static_cast<int>(std::nearbyint(rgba.width * scale)), 1);
        height_ = std::max(static_cast<int>(std::nearbyint(rgba.height * scale)), 1);
        for (size_t y = 0; y < height_ + size_t{0}; ++y) {
            for (size_t x = 0; x < width_ + size_t{0}; ++x) {
                const uint8_t* pixel = rgba.at((2 * x + 1) * rgba.width / 2 / width_,
                                               (2 * y + 1) * rgba.height / 2 / height_);
                const int grey =
                    (pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 32768) >> 16;
                levels_.push_back(pixel[3] < kFaintestInk ? kClear : grey);
            }
        }
    }

    double clear_share() const {
        return static_cast<double>(std::count(levels_.begin(), levels_.end(), kClear)) /
               static_cast<double>(levels_.size());
    }

    // Whether much of the outline has levels in this range, with no ink that shows right beside it.
    bool loses(int low, int high) const {
        const auto is_clear = [](int level) { return level == kClear; };
        const auto shows = [&](int level) {
            return level != kClear && (level < low || level > high);
        };
        int outline = 0;
        int lost = 0;
        for (int y = 0; y < height_; ++y) {
            for (int x = 0; x < width_; ++x) {
                if (is_near(x, y, 0, is_clear) || !is_near(x, y, 1, is_clear)) continue;
                ++outline;
                lost += is_near(x, y, 2, shows) ? 0 : 1;
            }
        }
        return lost > kLeastLost * outline;
    }

private:
    template <class Test>
    bool is_near(int x, int y, int reach, const Test& test) const {
        for (int row = std::max(y - reach, 0); row < std::min(y + reach + 1, height_); ++row) {
            const int16_t* levels = &levels_[static_cast<size_t>(row) * width_];
            if (std::any_of(levels + std::max(x - reach, 0),
                            levels + std::min(x + reach + 1, width_), test))
                return true;
        }
        return false;
    }

    int width_;
    int height_;
    std::vector<int16_t> levels_;
};

}  // namespace

int background_for(const PixelView& rgba) {
    const Sample sample(rgba);
    if (sample.clear_share() < kLeastClear || !sample.loses(kLight, 255)) return 255;
    return sample.loses(0, kDark) ? 128 : 0;
}

}  // namespace vknn
