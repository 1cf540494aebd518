// vknn_vlm: runs a vision-language model, for --prompt or over standard input and output.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>

#include "accelerator/worker.h"
#include "ask.h"
#include "backend_selection.h"
#include "base/error.h"
#include "base/mapping.h"
#include "base/system.h"
#include "selftest/command.h"
#include "server/calibrate.h"
#include "server/server.h"
#include "vulkan/hang.h"

namespace vknn {
namespace {

constexpr int kBadUsage = 2;
constexpr int kFailure = 4;

// Programs read the code, and people the rest. It allocates nothing, since memory may have run out.
void print_fatal(const char* code, const char* cause, const char* hint = nullptr) {
    std::fprintf(stderr, "vknn_vlm: error[%s]: %s\n", code, cause);
    if (hint) std::fprintf(stderr, "vknn_vlm: hint: %s\n", hint);
}

// Shared with threads that may still be blocked on them when the process ends.
struct Streams {
    Inbox inbox;
    Outbox outbox;
};

void serve(const Options& options) {
    const Mapping mapping = Mapping::of_file(options.model);
    const ModelFile file(mapping);

    // Listening starts before the weights load, so that a slow load sends heartbeats too.
    const auto streams = std::make_shared<Streams>();
    const std::optional<VisionConfig> tower = read_vision_config(file);
    std::thread([streams, tile_side = tower ? tower->tile : 0] {
        streams->inbox.read_all(
            tile_side, [&] { std::thread([streams] { streams->outbox.beat(); }).detach(); });
    }).detach();

    Replies replies(streams->outbox);
    const std::unique_ptr<Engine> engine = load_engine(
        file, options, [&](const Fallback& fallback) { replies.report_fallback(fallback); });
    Server server(*engine, options, streams->inbox, streams->outbox, replies);
    if (options.verbose) {
        const auto& [vision, decoder, accelerated] = engine->backends();
        const std::string name = accelerated ? accelerated->backend_name() : vision->name();
        const std::string device = accelerated ? accelerated->device() : vision->device();
        std::fprintf(stderr, "vknn_vlm: vision on %s (%s), decoder on %s (%s)\n", name.c_str(),
                     device.c_str(), decoder->name().c_str(), decoder->device().c_str());
    }
    server.run();
}

// Does what only a first start does: compiling for an accelerator, and the self-tests.
void prepare(const Options& options) {
    const Mapping mapping = Mapping::of_file(options.model);
    const ModelFile file(mapping);
    load_engine(file, options, [](const Fallback& fallback) { std::puts(fallback.cause.c_str()); });
}

int run(const std::vector<std::string>& command) {
    Options options;
    try {
        options = parse_options({command.begin() + 1, command.end()});
        options.program = command.front();
        if (options.help) {
            std::fputs(kUsage, stdout);
        } else if (options.self_test) {
            std::fputs(selftest::run_command(options).text().c_str(), stdout);
        } else if (options.accelerator_worker) {
            accelerator::serve_tiles(options);
        } else if (options.prepare) {
            prepare(options);
        } else if (options.calibrate) {
            calibrate(options);
        } else if (!options.questions.prompts.empty()) {
            ask(options);
        } else {
            serve(options);
        }
        return 0;
    } catch (const Error& error) {
        if (error.fault() == Fault::usage || error.fault() == Fault::request) {
            print_fatal("usage", error.what(), "see --help");
            return kBadUsage;
        }
        const std::string subject =
            error.fault() == Fault::model ? concat("cannot use ", options.model, ": ") : "";
        print_fatal(error_code(error.fault()), concat(subject, error.what()).c_str(),
                    error.fault() == Fault::backend ? "try --backend cpu" : nullptr);
        return kFailure;
    }
}

}  // namespace
}  // namespace vknn

int main(int argc, char** argv) {
    int status = vknn::kFailure;
    try {
        status = vknn::run(vknn::start_up(argc, argv));
    } catch (const std::bad_alloc&) {
        vknn::print_fatal("memory", "out of memory", "try a smaller model or --context");
    } catch (const std::exception& error) {
        vknn::print_fatal("internal", error.what());
    }
    if (vknn::vulkan::driver_hung) {  // its exit handlers would wait for the GPU
        std::fflush(nullptr);
        std::_Exit(status);
    }
    return status;
}
