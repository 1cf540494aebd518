// The native methods of the Java class vlmhost.Native, which has their contracts.
#include "api/jni.h"

#include <array>
#include <cstring>
#include <new>

#include "api/vknn_vlm.h"
#include "base/numbers.h"

namespace vknn::jni {
namespace {

// Null for success, and otherwise the code as one byte, and then the message.
template <class Work>
Object failure_of(Env* env, const Work& work) noexcept {
    vknn_status status = {VKNN_OUT_OF_MEMORY, "out of memory"};
    try {
        status = work();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the status says so
    }
    if (status.code == VKNN_OK || env->has_exception()) return nullptr;
    std::array<char, 1 + sizeof status.message> bytes = {static_cast<char>(status.code)};
    std::memcpy(&bytes[1], status.message, sizeof status.message);
    return env->new_bytes({bytes.data(), 1 + std::strlen(status.message)});
}

std::string text_of(Env* env, Object bytes) {
    const std::vector<char> values = env->read<char>(bytes);
    return {values.begin(), values.end()};
}

void write_handle(Env* env, Object out, const void* handle) {
    env->write(out, std::array{bit_cast<int64_t>(handle)});
}

void write_result(Env* env, Object out, const vknn_result& result) {
    const auto number = [](auto value) { return static_cast<double>(value); };
    if (env->has_exception()) return;
    env->write(out, std::array{number(result.finish), number(result.prompt_tokens),
                               number(result.cached_tokens), number(result.answer_tokens),
                               number(result.dropped_turns), number(result.vision_on_gpu),
                               number(result.decoder_on_gpu), result.load_ms, result.preprocess_ms,
                               result.vision_ms, result.prefill_ms, result.ttft_ms,
                               result.decode_tok_s, result.total_ms});
}

struct Listener {
    Env* env;
    Object object;
    Method method;

    static bool hear(const char* text, size_t size, void* user) {
        auto [env, object, method] = *static_cast<Listener*>(user);
        Object bytes = env->new_bytes({text, size});
        if (!bytes) return false;
        const bool goes_on = env->call_boolean(object, method, bytes);
        env->release(bytes);
        return goes_on;
    }
};

}  // namespace

// A Java long holds each pointer, since all our targets have 64 bits.
#define VKNN_JAVA(name, ...) \
    Java_vlmhost_Native_##name([[maybe_unused]] Env* env, Object /*type*/, __VA_ARGS__)

// NOLINTBEGIN(misc-use-internal-linkage, misc-const-correctness): as the JVM looks for them
extern "C" {

VKNN_API Object VKNN_JAVA(openModel, Object path, int32_t descriptor, int64_t offset, int64_t size,
                          int32_t threads, int32_t context, Object gpu_folder, Object out) {
    return failure_of(env, [&] {
        const std::string folder = text_of(env, gpu_folder);
        vknn_model_options options = {};
        options.backend = gpu_folder ? VKNN_AUTO : VKNN_CPU;
        options.threads = threads;
        options.context = context;
        options.state_folder = folder.c_str();
        vknn_model* model = nullptr;
        const vknn_status status =
            path ? vknn_model_open(text_of(env, path).c_str(), &options, &model)
                 : vknn_model_open_fd(descriptor, offset, size, &options, &model);
        write_handle(env, out, model);
        return status;
    });
}

VKNN_API Object VKNN_JAVA(gpuStatus, vknn_model* model) {
    return failure_of(env, [&] { return vknn_model_gpu_status(model); });
}

VKNN_API void VKNN_JAVA(trim, vknn_model* model) { vknn_model_trim(model); }
VKNN_API void VKNN_JAVA(closeModel, vknn_model* model) { vknn_model_close(model); }

VKNN_API Object VKNN_JAVA(openChat, vknn_model* model, Object system, Object out) {
    return failure_of(env, [&] {
        const std::string text = text_of(env, system);
        vknn_chat* chat = nullptr;
        const vknn_status status = vknn_chat_open(model, text.data(), text.size(), &chat);
        write_handle(env, out, chat);
        return status;
    });
}

VKNN_API Object VKNN_JAVA(addText, vknn_chat* chat, Object bytes) {
    return failure_of(env, [&] {
        const std::string text = text_of(env, bytes);
        return vknn_chat_add_text(chat, text.data(), text.size());
    });
}

VKNN_API Object VKNN_JAVA(addPicture, vknn_chat* chat, Object pixels, int32_t width, int32_t height,
                          int32_t stride, uint8_t has_alpha, uint8_t split) {
    return failure_of(env, [&] {
        const std::vector<uint8_t> bytes = env->read<uint8_t>(pixels);
        const vknn_picture picture = {bytes.data(),
                                      width,
                                      height,
                                      static_cast<size_t>(stride),
                                      has_alpha != 0 ? VKNN_RGBA : VKNN_RGB,
                                      split != 0};
        return vknn_chat_add_picture(chat, &picture);
    });
}

VKNN_API Object VKNN_JAVA(answer, vknn_chat* chat, int32_t max_tokens, float temperature,
                          int32_t top_k, float top_p, float min_p, float repetition_penalty,
                          float presence_penalty, float frequency_penalty, uint8_t has_seed,
                          uint64_t seed, Object sink, Object out) {
    Listener listener = {env, sink, env->method_of(sink, "accept", "([B)Z")};
    if (!listener.method) return nullptr;  // with an exception pending
    return failure_of(env, [&] {
        const vknn_sampling sampling = {
            max_tokens,       temperature,       top_k,         top_p, min_p, repetition_penalty,
            presence_penalty, frequency_penalty, has_seed != 0, seed};
        vknn_result result;
        const vknn_status status =
            vknn_chat_answer(chat, &sampling, Listener::hear, &listener, &result);
        write_result(env, out, result);
        return status;
    });
}

VKNN_API Object VKNN_JAVA(choose, vknn_chat* chat, Object names, Object chosen, Object shares,
                          Object out) {
    return failure_of(env, [&] {
        const std::string all = text_of(env, names);
        std::vector<const char*> choices;
        for (size_t at = 0; at < all.size(); at += std::strlen(&all[at]) + 1)
            choices.push_back(&all[at]);
        std::vector<double> values(choices.size());
        int32_t index = -1;
        vknn_result result;
        const vknn_status status =
            vknn_chat_choose(chat, choices.data(), choices.size(), &index, values.data(), &result);
        env->write(chosen, std::array{int64_t{index}});
        if (index >= 0) env->write(shares, values);
        write_result(env, out, result);
        return status;
    });
}

VKNN_API void VKNN_JAVA(cancel, vknn_chat* chat) { vknn_chat_cancel(chat); }
VKNN_API void VKNN_JAVA(discard, vknn_chat* chat) { vknn_chat_discard(chat); }
VKNN_API void VKNN_JAVA(closeChat, vknn_chat* chat) { vknn_chat_close(chat); }

}  // extern "C"
// NOLINTEND(misc-use-internal-linkage, misc-const-correctness)

}  // namespace vknn::jni
