#include "model/rope.h"

#include <cmath>

#include "base/error.h"

namespace vknn {

Rope::Rope(Backend& backend, const ModelFile& file, const std::string& stage, int width, int rows)
    : backend_(backend),
      frequencies_(file.floats(stage + ".rotary_frequencies", {width / 2})),
      axes_(width / 2),
      angles_(backend, rows, width) {
    const std::string key = stage + ".rotary_axes";
    if (file.has_value(key)) axes_ = file.integers(key, 0, 2);
    if (axes_.size() != static_cast<size_t>(width / 2)) {
        throw Error(Fault::model, key, " must have an axis for each of ", width / 2,
                    " frequencies");
    }
}

// Computed on the CPU, because Vulkan promises sin and cos only between -pi and pi, and only to
// 11 bits. The angle is an fp32 product, as in transformers. C libraries differ in the last bit of
// a float's sine, but agree once a double's is rounded, so every system gives the same ids.
Rows Rope::angles(const std::vector<Position>& positions) {
    const Rows angles = angles_.first(static_cast<int>(positions.size()));
    const int pairs = angles.width / 2;
    std::vector<float> table(angles.size());
    float* row = table.data();
    for (const Position& position : positions) {
        for (int i = 0; i < pairs; ++i) {
            const double angle = static_cast<float>(position[axes_[i]]) * frequencies_[i];
            row[i] = static_cast<float>(std::cos(angle));
            row[pairs + i] = static_cast<float>(std::sin(angle));
        }
        row += angles.width;
    }
    backend_.write(table.data(), angles);
    return angles;
}

}  // namespace vknn
