// What a self-test found, and the file in which that is remembered.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "vulkan/kernel_set.h"

namespace vknn::selftest {

using Fields = std::map<std::string, std::string>;

// Lines of "key value", with the keys that docs/gpu.md lists.
struct Verdict {
    Fields fields;

    std::string text() const;
    std::string get(const std::string& key) const;  // empty if there is no such key
    vulkan::KernelSet kernels() const;              // the baseline, if none is named
};

// The verdicts on one GPU and driver, or on one tower compiled for an accelerator. An `interrupted`
// verdict says too little about either, so it is never stored and replaces nothing.
class VerdictStore {
public:
    // With an empty `path`, nothing is stored.
    explicit VerdictStore(std::string path) : path_(std::move(path)) {}

    // The newest that has all these fields.
    std::optional<Verdict> find(const Fields& wanted) const;

    void add(const Verdict& verdict) const { save(verdict, load()); }
    void replace_all(const Verdict& verdict) const { save(verdict, {}); }

private:
    std::vector<Verdict> load() const;
    void save(const Verdict& newest, std::vector<Verdict> older) const;

    std::string path_;
};

}  // namespace vknn::selftest
