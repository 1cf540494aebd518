// The process in which a vendor's libraries run, so that their crash or hang ends only that one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/child.h"
#include "base/error.h"
#include "options.h"

namespace vknn::accelerator {

// The runner's side. Every failure is a backend error, after which the worker is of no more use.
class Worker {
public:
    // Starts the runner again with --accelerator-worker, and waits until the tower is loaded.
    explicit Worker(const Options& options);
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() { stop(); }

    const std::string& device() const { return device_; }

    // The graph's output for the `count` floats of one tile.
    std::vector<float> run(const float* pixels, size_t count, const CancelCheck& check_cancel);

private:
    void start(const Options& options, int timeout_seconds);
    void stop();
    void check(Child::Result result, int timeout_seconds);
    std::string receive(int timeout_seconds, const CancelCheck& check_cancel);
    template <class Failure = Error>
    [[noreturn]] void fail(const std::string& cause);

    Settings settings_;
    std::unique_ptr<Child> child_;
    std::string arrived_;  // of the reply that is on its way
    std::string device_;
    bool owes_reply_ = false;  // after a cancel
};

// The worker's side: runs each tile that arrives, and ends the process.
[[noreturn]] void serve_tiles(const Options& options);

}  // namespace vknn::accelerator
