#include "api/model.h"

#include <chrono>
#include <utility>

#include "api/gpu_marker.h"
#include "backend_selection.h"
#include "base/error.h"

namespace vknn::api {

Model::Model(Mapping mapping, Options options, std::optional<Precision> precision)
    : mapping_(std::move(mapping)),
      file_(mapping_),
      prompting_(file_),
      options_(std::move(options)) {
    options_.precision = precision.value_or(prompting_.preset.precision);
    context_ = Turn(*this, [] {}).engine().context();
}

std::string Model::gpu_problem() const {
    const std::scoped_lock lock(mutex_);
    return gpu_problem_;
}

void Model::load() {
    const Stopwatch clock;
    const auto on_fallback = [this](const Fallback& fallback) {
        const std::scoped_lock lock(mutex_);
        gpu_problem_ = fallback.cause;
    };
    Options options = options_;
    if (!gpu_problem().empty()) options.backend = BackendChoice::cpu;
    std::optional<GpuMarker> marker;
    if (options.backend != BackendChoice::cpu && options.program.empty() &&
        !options.state.empty()) {
        try {
            marker.emplace(options.state);
        } catch (const Error& error) {
            if (options.backend == BackendChoice::vulkan) throw;
            on_fallback({"vulkan", error.what()});
            options.backend = BackendChoice::cpu;
        }
    }
    engine_ = load_engine(file_, options, on_fallback);
    load_ms_ = clock.ms();
}

void Model::trim() {
    const std::scoped_lock lock(mutex_);
    is_trim_due_ = true;
    tidy();
}

void Model::forget(uint64_t chat) noexcept try {
    const std::scoped_lock lock(mutex_);
    closed_chats_.push_back(chat);
    tidy();
} catch (const std::exception&) {
    return;  // its sequence then stays until the next trim
}

// With the mutex held.
void Model::tidy() {
    if (user_ != std::thread::id()) return;
    for (const uint64_t chat : std::exchange(closed_chats_, {})) {
        if (const auto entry = sequences_.extract(chat)) engine_->remove_sequence(*entry.mapped());
    }
    if (std::exchange(is_trim_due_, false)) {
        sequences_.clear();
        engine_.reset();
        file_.release();
    }
}

Model::Turn::Turn(Model& model, const CancelCheck& check_cancel)
    : model_(model), cores_(model.options_.threads) {
    std::unique_lock lock(model.mutex_);
    if (model.user_ == std::this_thread::get_id())
        throw Error(Fault::request, "a callback cannot ask the same model; ask after the answer");
    while (model.user_ != std::thread::id()) {
        check_cancel();
        model.turn_ended_.wait_for(lock, std::chrono::milliseconds(20));
    }
    model.user_ = std::this_thread::get_id();
}

Model::Turn::~Turn() {
    const std::scoped_lock lock(model_.mutex_);
    model_.user_ = {};
    model_.tidy();
    model_.turn_ended_.notify_one();
}

Engine& Model::Turn::engine() {
    if (!model_.engine_) model_.load();
    return *model_.engine_;
}

Sequence& Model::Turn::sequence_of(uint64_t chat) {
    if (model_.sequences_.count(chat) == 0)
        model_.sequences_.emplace(chat, &engine().add_sequence());
    return *model_.sequences_.at(chat);
}

double Model::Turn::take_load_ms() { return std::exchange(model_.load_ms_, 0); }

}  // namespace vknn::api
