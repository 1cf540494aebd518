#include "accelerator/worker.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "accelerator/session.h"
#include "base/error.h"
#include "base/files.h"
#include "base/mapping.h"
#include "base/streams.h"
#include "base/system.h"
#include "model/config.h"

namespace vknn::accelerator {
namespace {

// The runner sends bare tiles. The worker replies once when it has loaded, with its device's name,
// and once to each tile, with the rows.
struct ReplyHeader {
    // After a failure, the bytes that follow say why.
    enum class Status : uint8_t { done, failed, out_of_memory };

    Status status;
    uint32_t size;
};
using Status = ReplyHeader::Status;

constexpr int kTilesPerCompile = 10;  // how much longer than a tile the compiler may take

// The vendor's libraries open each other by name, and the NPU opens its skel by name. The system's
// own folders stay off LD_LIBRARY_PATH: /vendor/lib64 there breaks Android's linker.
std::vector<std::string> variables_for(const Settings& settings) {
    const std::string folder = settings.plugin.substr(0, settings.plugin.rfind('/'));
    const char* libraries = std::getenv("LD_LIBRARY_PATH");
    return {
        "ORT_DISABLE_TELEMETRY=1",
        concat("LD_LIBRARY_PATH=", folder, libraries && *libraries ? concat(":", libraries) : ""),
        concat("ADSP_LIBRARY_PATH=", folder, ";/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp")};
}

template <class T>
std::string_view bytes_of(const T* values, size_t count) {
    return {reinterpret_cast<const char*>(values), sizeof(T) * count};
}

void reply(const Output& runner, Status status, std::string_view bytes) {
    const ReplyHeader header = {status, static_cast<uint32_t>(bytes.size())};
    runner.write(bytes_of(&header, 1));
    runner.write(bytes);
}

Session open_session(const Options& options) {
    const Mapping mapping = Mapping::of_file(options.model);
    const ModelFile file(mapping);
    const std::optional<VisionConfig> tower = read_vision_config(file);
    if (!tower) throw Error(Fault::backend, "needs a model with a vision tower");
    const int width =
        (tower->crop_mlp_width > 0 ? tower->stack : read_decoder_config(file).stack).width;
    return {options.accelerator, tower->tile, tower->rows(), width};
}

}  // namespace

Worker::Worker(const Options& options) : settings_(options.accelerator) {
    settings_.assign(concat("partial=", settings_.compiled, ".", process_id(), ".partial"));
    if (file_exists(settings_.compiled)) {
        try {
            start(options, settings_.timeout_seconds);
            return;
        } catch (const Interrupted&) {
            throw;
        } catch (const Error&) {  // the file may be damaged, or a driver may have changed
            remove_file(settings_.compiled);
        }
    }
    start(options, kTilesPerCompile * settings_.timeout_seconds);
}

std::vector<float> Worker::run(const float* pixels, size_t count, const CancelCheck& check_cancel) {
    if (!child_) fail("has already failed");
    if (owes_reply_) receive(settings_.timeout_seconds, check_cancel);
    check(child_->write(bytes_of(pixels, count), settings_.timeout_seconds),
          settings_.timeout_seconds);
    owes_reply_ = true;
    const std::string bytes = receive(settings_.timeout_seconds, check_cancel);
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), sizeof(float) * values.size());
    return values;
}

void Worker::start(const Options& options, int timeout_seconds) {
    std::vector<std::string> command = {options.program, options.model, "--accelerator-worker"};
    for (const std::string& each : settings_.assignments)
        command.push_back("--accelerator=" + each);
    if (options.verbose) command.emplace_back("--verbose");
    child_ = std::make_unique<Child>(command, variables_for(settings_));
    device_ = receive(timeout_seconds, [] {});
}

void Worker::stop() {
    child_.reset();
    arrived_.clear();
    remove_file(settings_.partial);
}

void Worker::check(Child::Result result, int timeout_seconds) {
    if (result == Child::Result::done) return;
    if (result == Child::Result::timed_out)
        fail(concat("did not answer in ", timeout_seconds, " s"));
    const Ending ending = child_->ending();
    if (ending.is_from_outside()) fail<Interrupted>(ending.text());
    fail(ending.text());
}

// A cancel may leave it at any point, and the next call goes on from there.
std::string Worker::receive(int timeout_seconds, const CancelCheck& check_cancel) {
    const auto await = [&](size_t size) {
        check(child_->read(arrived_, size, timeout_seconds, check_cancel), timeout_seconds);
    };
    ReplyHeader header = {};
    await(sizeof header);
    std::memcpy(&header, arrived_.data(), sizeof header);
    await(sizeof header + header.size);
    std::string bytes = std::exchange(arrived_, {}).substr(sizeof header);
    owes_reply_ = false;
    if (header.status == Status::out_of_memory) fail<Interrupted>("ran out of memory");
    if (header.status == Status::failed) {
        std::replace(bytes.begin(), bytes.end(), '\n', ' ');  // a message is one line
        fail(bytes.substr(0, bytes.find_last_not_of(". ") + 1));
    }
    return bytes;
}

template <class Failure>
void Worker::fail(const std::string& cause) {
    stop();
    throw Failure(Fault::backend, "the ", settings_.name, " backend ", cause);
}

void serve_tiles(const Options& options) {
    // The libraries print on both streams, and must reach neither the runner nor a quiet user.
    const Output runner(options.verbose ? Output::Noise::shown : Output::Noise::discarded);
    try {
        Session session = open_session(options);
        reply(runner, Status::done, session.device());
        std::vector<float>& pixels = session.pixels();
        for (Input tiles; tiles.bytes(pixels.data(), sizeof(float) * pixels.size());) {
            const std::vector<float>& rows = session.run();
            reply(runner, Status::done, bytes_of(rows.data(), rows.size()));
        }
    } catch (const std::bad_alloc&) {
        reply(runner, Status::out_of_memory, "");
    } catch (const std::exception& error) {
        reply(runner, Status::failed, error.what());
    }
    std::_Exit(0);
}

}  // namespace vknn::accelerator
