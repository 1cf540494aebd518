#pragma once

#include <string>

namespace vknn {

// The address of `symbol` in a shared library, or null and the reason in `problem`. The library is
// never closed: drivers leave threads and exit handlers behind in it.
void* load_symbol(const std::string& library, const char* symbol, std::string& problem);

}  // namespace vknn
