// libFuzzer harness: any bytes are either refused with an Error, or are a picture that can be
// resized.
#include <cstdint>

#include "base/error.h"
#include "image/picture_file.h"
#include "image/resize.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace vknn;
    if (size < 4) return 0;
    const int width = 1 + data[0] % 32;
    if (const int height = static_cast<int>(size / 4 / width))
        to_rgb({data, width, height, size_t{4} * width, 4});
    try {
        const Rgb picture = parse_picture({reinterpret_cast<const char*>(data), size});
        resized(picture, 1 + data[size - 1] % 40, 1 + data[size - 2] % 40,
                static_cast<Filter>(data[size - 3] % 3));
    } catch (const Error&) {
        return 0;
    }
    return 0;
}
