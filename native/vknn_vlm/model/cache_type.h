#pragma once

#include "backend/matrix.h"
#include "backend/operations.h"

namespace vknn {

// What attention keeps its keys and values in. With f16 weights the user has chosen accuracy, so
// they are not quantised either.
inline CacheType cache_type(Precision precision, WeightType weights) {
    if (precision == Precision::high) return CacheType::f32;
    const bool quantised = precision == Precision::low && weights != WeightType::f16;
    return quantised ? CacheType::q8 : CacheType::f16;
}

}  // namespace vknn
