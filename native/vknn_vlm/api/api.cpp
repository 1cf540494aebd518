// The C functions: they check their arguments, and turn every exception into a status.
#include <algorithm>
#include <cstring>
#include <new>

#include "api/chat.h"
#include "api/vknn_vlm.h"
#include "base/error.h"
#include "base/parse.h"

struct vknn_model {
    std::shared_ptr<vknn::api::Model> shared;
};

struct vknn_chat : vknn::api::Chat {
    using Chat::Chat;
};

namespace vknn::api {
namespace {

// A message that is too long is cut between characters.
vknn_status status_of(vknn_code code, std::string_view message) {
    vknn_status status = {code, {}};
    size_t size = std::min(message.size(), sizeof status.message - 1);
    while (size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80) --size;
    message.copy(status.message, size);
    return status;
}

vknn_code code_of(Fault fault) {
    switch (fault) {
        case Fault::context: return VKNN_TOO_LONG;
        case Fault::model: return VKNN_BAD_MODEL;
        case Fault::backend: return VKNN_BACKEND_FAILED;
        case Fault::usage:
        case Fault::request: break;
    }
    return VKNN_BAD_INPUT;
}

template <class Work>
vknn_status guarded(const Work& work) noexcept {
    try {
        work();
        return status_of(VKNN_OK, "");
    } catch (const Error& error) {
        return status_of(code_of(error.fault()), error.what());
    } catch (const std::bad_alloc&) {
        return status_of(VKNN_OUT_OF_MEMORY, "out of memory; try a smaller model or context");
    } catch (const std::exception& error) {
        return status_of(VKNN_INTERNAL, error.what());
    } catch (...) {
        return status_of(VKNN_INTERNAL, "a callback threw an exception");
    }
}

template <class T>
T& required(T* pointer, const char* name) {
    if (!pointer) throw Error(Fault::request, name, " is NULL");
    return *pointer;
}

std::string_view text_of(const char* text, size_t size) {
    return size == 0 ? std::string_view() : std::string_view(&required(text, "the text"), size);
}

template <class Number, class Limit>
Number within(Number value, Limit low, Limit high, const char* name) {
    if (value >= low && value <= high) return value;
    throw Error(Fault::request, name, " must be from ", low, " to ", high, ", not ", value);
}

// As a number, since a caller in C may store any.
template <class Enum>
int number_of(const Enum& value, int low, int high, const char* name) {
    int number = 0;
    static_assert(sizeof number == sizeof value);
    std::memcpy(&number, &value, sizeof number);
    return within(number, low, high, name);
}

Options options_of(const vknn_model_options& given) {
    constexpr BackendChoice kBackends[] = {BackendChoice::cpu, BackendChoice::automatic,
                                           BackendChoice::vulkan};
    Options options;
    options.backend = kBackends[number_of(given.backend, VKNN_CPU, VKNN_VULKAN, "the backend")];
    options.threads = within(given.threads, 0, 256, "the threads");
    options.context = given.context == 0 ? 0 : within(given.context, 2, INT32_MAX, "the context");
    if (given.state_folder) options.state = given.state_folder;
    if (given.gpu) options.gpu = given.gpu;
    if (given.runner) options.program = given.runner;
    if (options.backend == BackendChoice::automatic && options.state.empty())
        throw Error(Fault::request, "the GPU's self-test needs a folder for its verdict; name one");
    return options;
}

template <class Map>
void open(std::string_view name, const Map& map, const vknn_model_options* given,
          vknn_model** model) {
    required(model, "the model's address") = nullptr;
    const vknn_model_options options = given ? *given : vknn_model_options{};
    std::optional<Precision> precision;
    if (const int number = number_of(options.precision, VKNN_USUAL, VKNN_HIGH, "the precision"))
        precision = static_cast<Precision>(number - VKNN_LOW);
    try {
        *model = new vknn_model{std::make_shared<Model>(map(), options_of(options), precision)};
    } catch (const Error& error) {
        if (error.fault() != Fault::model) throw;
        throw Error(Fault::model, "cannot use ", printable(name), ": ", error.what());
    }
}

Sampling sampling_of(const vknn_sampling& given) {
    return {within(given.temperature, 0, 1000, "the temperature"),
            within(given.top_k, 0, INT32_MAX, "top-k"),
            within(given.top_p, 0, 1, "top-p"),
            given.has_seed ? std::optional(given.seed) : std::nullopt,
            within(given.min_p, 0, 1, "min-p"),
            {within(given.repetition_penalty, 0.1F, 10.0F, "the repetition penalty"),
             within(given.presence_penalty, -2, 2, "the presence penalty"),
             within(given.frequency_penalty, -2, 2, "the frequency penalty")}};
}

PixelView view_of(const vknn_picture& picture) {
    check_picture_size(picture.width, picture.height);
    const int channels = number_of(picture.format, VKNN_RGB, VKNN_RGBA, "the pixel format");
    if (picture.stride < static_cast<size_t>(picture.width) * channels) {
        throw Error(Fault::request, "a stride of ", picture.stride, " bytes is less than a row of ",
                    picture.width, " pixels");
    }
    const auto* bytes = static_cast<const uint8_t*>(picture.pixels);
    return {&required(bytes, "the pixels"), picture.width, picture.height, picture.stride,
            channels};
}

// The question is used up, whatever comes of it.
template <class Work>
vknn_status asking(vknn_chat* chat, vknn_result* result, const Work& work) {
    vknn_result filled = {};
    const vknn_status status = guarded([&] { work(required(chat, "the chat"), filled); });
    vknn_chat_discard(chat);
    if (result) *result = filled;
    return status;
}

}  // namespace
}  // namespace vknn::api

using namespace vknn;
using namespace vknn::api;

vknn_status vknn_model_open(const char* path, const vknn_model_options* options,
                            vknn_model** model) {
    return guarded([&] {
        const auto map = [&] { return Mapping::of_file(&required(path, "the path")); };
        open(path ? path : "", map, options, model);
    });
}

vknn_status vknn_model_open_fd(int descriptor, int64_t offset, int64_t size,
                               const vknn_model_options* options, vknn_model** model) {
    return guarded([&] {
        const auto map = [&] {
            if (offset % sizeof(float) != 0)
                throw Error(Fault::model,
                            "its offset is not a multiple of 4; align it, as zipalign does");
            return Mapping::of_descriptor(descriptor, offset, size);
        };
        open("the model", map, options, model);
    });
}

vknn_status vknn_model_gpu_status(vknn_model* model) {
    return guarded([&] {
        const std::string problem = required(model, "the model").shared->gpu_problem();
        if (!problem.empty()) throw Error(Fault::backend, problem);
    });
}

void vknn_model_trim(vknn_model* model) {
    if (model) guarded([&] { model->shared->trim(); });
}

// NOLINTNEXTLINE(misc-const-correctness): closing is a change
void vknn_model_close(vknn_model* model) { delete model; }

vknn_status vknn_chat_open(vknn_model* model, const char* system, size_t size, vknn_chat** chat) {
    return guarded([&] {
        required(chat, "the chat's address") = nullptr;
        *chat = new vknn_chat(required(model, "the model").shared, text_of(system, size));
    });
}

vknn_status vknn_chat_add_text(vknn_chat* chat, const char* text, size_t size) {
    return guarded([&] { required(chat, "the chat").add_text(text_of(text, size)); });
}

vknn_status vknn_chat_add_picture(vknn_chat* chat, const vknn_picture* picture) {
    return guarded([&] {
        const vknn_picture& given = required(picture, "the picture");
        required(chat, "the chat").add_picture(view_of(given), given.split);
    });
}

vknn_sampling vknn_default_sampling() { return {0, 0, 0, 1, 0, 1, 0, 0, false, 0}; }

vknn_status vknn_chat_answer(vknn_chat* chat, const vknn_sampling* sampling,
                             vknn_text_callback on_text, void* user, vknn_result* result) {
    return asking(chat, result, [&](Chat& asker, vknn_result& filled) {
        const vknn_sampling given = sampling ? *sampling : vknn_default_sampling();
        const auto& callback = required(on_text, "the callback");
        asker.answer(
            sampling_of(given), within(given.max_tokens, 0, INT32_MAX, "the most tokens"),
            [&](std::string_view text) { return callback(text.data(), text.size(), user); },
            filled);
    });
}

vknn_status vknn_chat_choose(vknn_chat* chat, const char* const* choices, size_t count,
                             int32_t* chosen, double* shares, vknn_result* result) {
    return asking(chat, result, [&](Chat& asker, vknn_result& filled) {
        required(chosen, "the index's address") = -1;
        std::vector<std::string_view> names;
        for (size_t i = 0; i < count; ++i)
            names.emplace_back(&required((&required(choices, "the choices"))[i], "a choice"));
        const Chat::Chosen outcome = asker.choose(names, filled);
        *chosen = outcome.index;
        if (shares) std::copy(outcome.shares.begin(), outcome.shares.end(), shares);
    });
}

void vknn_chat_cancel(vknn_chat* chat) {
    if (chat) chat->cancel();
}

void vknn_chat_discard(vknn_chat* chat) {
    if (chat) chat->discard();
}

// NOLINTNEXTLINE(misc-const-correctness): closing is a change
void vknn_chat_close(vknn_chat* chat) { delete chat; }
