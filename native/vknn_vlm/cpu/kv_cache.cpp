#include "cpu/kv_cache.h"

#include "cpu/int8_cache.h"
#include "cpu/panel_cache.h"

namespace vknn::cpu {

std::unique_ptr<HostCache> make_cache(const AttentionShape& shape) {
    // The int8 kernel has no mask.
    const bool int8 = shape.type == CacheType::q8 && !shape.causal && shape.window == 0 &&
                      shape.head_size <= kNarrowHeadSize;
    return int8 ? make_int8_cache(shape) : make_panel_cache(shape);
}

}  // namespace vknn::cpu
