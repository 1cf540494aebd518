// What we ask the operating system about this process and its processor. Linux (with Android),
// macOS and Windows each answer in a folder of their own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace vknn {

// The first thing that main calls. Returns the command line in UTF-8. Its first word starts this
// program again.
std::vector<std::string> start_up(int argc, char** argv);

int64_t process_id();

// The most that this process has had in memory.
int64_t peak_memory_bytes();

// Whether every core has these Arm extensions. Only for an Arm build.
bool has_dotprod();
bool has_i8mm();
bool has_sme2();

// How many cores are worth a thread, where /sys does not describe them.
int fast_core_count();

// Keeps this thread, and those that it starts later, on those cores. Only Linux does that.
void pin_to_cores(const std::vector<int>& cores);

}  // namespace vknn
