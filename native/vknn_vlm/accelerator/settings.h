// An accelerator for the vision tower, as the host describes it with --accelerator KEY=VALUE.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace vknn::accelerator {

struct Settings {
    std::string name;      // as the handshake gives it; empty if there is no accelerator
    std::string label;     // what a report calls it
    std::string runtime;   // ONNX Runtime's library
    std::string plugin;    // the execution provider's library
    std::string wrapper;   // if set, it is registered in the plug-in's place, under that one's path
    std::string provider;  // the name that the plug-in's devices go by
    std::string device;    // cpu, gpu or npu; if empty, the last of these that there is
    std::string graph;     // the tower, as an ONNX file
    std::string compiled;  // where the compiled tower is kept
    std::string partial;   // where it is written first; the runner names that for its worker
    int timeout_seconds = 120;                   // for one tile
    std::map<std::string, std::string> options;  // the provider's own: every other key

    std::vector<std::string> assignments;  // all of the above, as they were given

    void assign(std::string_view assignment);
};

}  // namespace vknn::accelerator
