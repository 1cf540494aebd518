#include "image/picture_file.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/parse.h"

namespace vknn {
namespace {

[[noreturn]] void truncated() {
    throw Error(Fault::request, "it is truncated; copy or capture it again");
}

constexpr std::string_view kSpaces = " \t\r\n\v\f";

// Takes the next number of a PPM's header. A space follows it.
int take_number(std::string_view& bytes, std::string_view what, int high) {
    const auto skip_to = [&](size_t at) {
        if (at == std::string_view::npos) truncated();
        const std::string_view skipped = bytes.substr(0, at);
        bytes.remove_prefix(at);
        return skipped;
    };
    for (skip_to(bytes.find_first_not_of(kSpaces)); bytes[0] == '#';) {
        skip_to(bytes.find_first_of("\r\n"));
        skip_to(bytes.find_first_not_of(kSpaces));
    }
    return parse_int(what, skip_to(bytes.find_first_of(kSpaces)), 1, high);
}

// One space ends the header, but programs on Windows write CRLF. Only the size tells that from a CR
// before a sample of 10.
std::string_view raster_after_header(std::string_view bytes, size_t size) {
    if (bytes.size() <= size) truncated();
    if (bytes.substr(0, 2) != "\r\n" || bytes.size() == size + 1) return bytes.substr(1);
    if (const auto rest = bytes.substr(2 + size); !rest.empty() && rest != "\r\n") {
        throw Error(Fault::request,
                    "its line ends were converted, among the pixels too; "
                    "write or copy it as binary");
    }
    return bytes.substr(2);
}

// P6, or P5 for grey. Samples above 255 take two bytes.
Rgb parse_ppm(std::string_view bytes) {
    const size_t channels = bytes[1] == '6' ? 3 : 1;
    bytes.remove_prefix(2);
    const int width = take_number(bytes, "its width", INT32_MAX);
    const int height = take_number(bytes, "its height", INT32_MAX);
    const int peak = take_number(bytes, "its largest level", 65535);
    check_picture_size(width, height);
    const size_t sample_size = peak > 255 ? 2 : 1;
    bytes = raster_after_header(bytes, sample_size * channels * width * height);

    std::vector<uint8_t> levels(size_t{1} << (8 * sample_size), 255);
    for (int i = 0; i < peak; ++i) levels[i] = std::lrint(static_cast<double>(i) / peak * 255);
    Rgb picture(width, height);
    const auto* samples = reinterpret_cast<const uint8_t*>(bytes.data());
    for (size_t i = 0; i < picture.bytes.size(); ++i) {
        const uint8_t* sample = samples + (channels == 3 ? i : i / 3) * sample_size;
        picture.bytes[i] = levels[sample_size == 1 ? sample[0] : sample[0] << 8 | sample[1]];
    }
    return picture;
}

// In linear light, which has sRGB's curve in both.
void display_p3_to_srgb(Rgb& picture) {
    constexpr float kMatrix[3][3] = {
        {1.22494F, -0.22494F, 0}, {-0.04206F, 1.04206F, 0}, {-0.01964F, -0.07864F, 1.09828F}};
    constexpr int kSteps = 16383;
    std::array<float, 256> lights = {};
    for (size_t i = 0; i < lights.size(); ++i) {
        const double signal = static_cast<double>(i) / 255;
        lights[i] = signal <= 0.04045 ? signal / 12.92 : std::pow((signal + 0.055) / 1.055, 2.4);
    }
    std::vector<uint8_t> levels;
    for (int i = 0; i <= kSteps; ++i) {
        const double light = static_cast<double>(i) / kSteps;
        levels.push_back(std::lrint(
            255 * (light <= 0.0031308 ? light * 12.92 : 1.055 * std::pow(light, 1 / 2.4) - 0.055)));
    }
    for (size_t i = 0; i < picture.bytes.size(); i += 3) {
        uint8_t* pixel = &picture.bytes[i];
        const std::array in = {lights[pixel[0]], lights[pixel[1]], lights[pixel[2]]};
        for (int channel = 0; channel < 3; ++channel) {
            const auto& row = kMatrix[channel];
            const float light = row[0] * in[0] + row[1] * in[1] + row[2] * in[2];
            pixel[channel] = levels[std::lround(std::clamp(light, 0.0F, 1.0F) * kSteps)];
        }
    }
}

// Android's numbers. Alpha is premultiplied, so the colours alone are what the display shows.
enum class FrameFormat : uint8_t { rgba = 1, rgbx, rgb, rgb565, bgra };

// The colour space came with Android 9. The rows follow, without padding.
struct FrameHeader {
    uint32_t width;
    uint32_t height;
    uint32_t format;
    uint32_t colour_space;
};

Rgb parse_frame(const FrameHeader& header, std::string_view bytes) {
    constexpr uint32_t kDisplayP3 = 2;
    check_picture_size(header.width, header.height);
    const auto format = static_cast<FrameFormat>(header.format);
    const size_t pixel_size = format == FrameFormat::rgb      ? 3
                              : format == FrameFormat::rgb565 ? 2
                                                              : 4;
    const size_t size = pixel_size * header.width * header.height;
    constexpr size_t kOldHeader = sizeof header - sizeof header.colour_space;
    if (bytes.size() < size + kOldHeader) truncated();
    const size_t skipped = bytes.size() - size;
    if (skipped != kOldHeader && skipped != sizeof header) {
        throw Error(Fault::request, "its size is not that of a screen of ", header.width, " x ",
                    header.height, "; from a computer, capture it with `adb exec-out screencap`");
    }

    Rgb picture(static_cast<int>(header.width), static_cast<int>(header.height));
    const auto* in = reinterpret_cast<const uint8_t*>(bytes.data()) + skipped;
    for (size_t i = 0; i < picture.bytes.size(); i += 3, in += pixel_size) {
        uint8_t* out = &picture.bytes[i];
        if (format == FrameFormat::rgb565) {
            const int packed = in[0] | in[1] << 8;
            out[0] = (packed >> 11) * 255 / 31;
            out[1] = (packed >> 5 & 63) * 255 / 63;
            out[2] = (packed & 31) * 255 / 31;
        } else {
            format == FrameFormat::bgra ? std::reverse_copy(in, in + 3, out)
                                        : std::copy_n(in, 3, out);
        }
    }
    if (skipped == sizeof header && header.colour_space == kDisplayP3) display_p3_to_srgb(picture);
    return picture;
}

}  // namespace

Rgb parse_picture(std::string_view bytes) {
    if (bytes.empty()) throw Error(Fault::request, "it is empty; check what was to write it");
    const bool is_ppm = bytes.substr(0, 2) == "P6" || bytes.substr(0, 2) == "P5";
    if (is_ppm && bytes.find_first_of(kSpaces) == 2) return parse_ppm(bytes);
    FrameHeader header = {};
    std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
    if (header.format >= 1 && header.format <= 5 && header.width <= kMaxPictureSide)
        return parse_frame(header, bytes);
    throw Error(Fault::request,
                "it is neither a binary PPM nor the output of `screencap` without -p; convert it, "
                "as with `magick photo.jpg -auto-orient photo.ppm`");
}

}  // namespace vknn
