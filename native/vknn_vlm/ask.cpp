#include "ask.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "api/vknn_vlm.h"
#include "base/error.h"
#include "base/files.h"
#include "base/parse.h"
#include "base/streams.h"
#include "image/picture_file.h"
#include "text/utf8.h"

namespace vknn {
namespace {

// A model that cannot be prompted is bad input here, like a picture that cannot be read.
void check(const vknn_status& status) {
    switch (status.code) {
        case VKNN_OK: return;
        case VKNN_BAD_INPUT:
        case VKNN_TOO_LONG:
        case VKNN_BAD_MODEL: throw Error(Fault::request, status.message);
        case VKNN_BACKEND_FAILED: throw Error(Fault::backend, status.message);
        case VKNN_OUT_OF_MEMORY: throw std::bad_alloc();
        case VKNN_INTERNAL: break;
    }
    throw std::runtime_error(status.message);
}

void note(const std::string& text) { std::fprintf(stderr, "vknn_vlm: %s\n", text.c_str()); }

Rgb read_picture(const std::string& path) {
    constexpr size_t kMaxBytes = 6 * kMaxPicturePixels + 4096;
    try {
        const File file = path == "-" ? nullptr : open_file(path);
        if (path != "-" && !file)
            throw Error(Fault::request, std::strerror(errno), "; check the path");
        return parse_picture(file ? read_all(file.get(), kMaxBytes) : Input().rest(kMaxBytes));
    } catch (const Error& error) {
        throw Error(Fault::request, "cannot use ", path == "-" ? "standard input" : printable(path),
                    ": ", error.what());
    }
}

using ModelHandle = std::unique_ptr<vknn_model, decltype(&vknn_model_close)>;
using ChatHandle = std::unique_ptr<vknn_chat, decltype(&vknn_chat_close)>;

// Without a folder for the verdict, `auto` would test the GPU at every start.
ModelHandle open_model(const Options& options) {
    const bool may_test = options.backend == BackendChoice::automatic && !options.state.empty();
    const vknn_backend backend = options.backend == BackendChoice::vulkan ? VKNN_VULKAN
                                 : may_test                               ? VKNN_AUTO
                                                                          : VKNN_CPU;
    const auto precision = static_cast<vknn_precision>(
        options.has_precision ? VKNN_LOW + static_cast<int>(options.precision) : VKNN_USUAL);
    const vknn_model_options given = {backend,
                                      precision,
                                      options.threads,
                                      options.context,
                                      options.state.c_str(),
                                      options.gpu.c_str(),
                                      options.program.c_str()};
    vknn_model* model = nullptr;
    check(vknn_model_open(options.model.c_str(), &given, &model));
    return {model, vknn_model_close};
}

vknn_sampling sampling_of(const Options& options) {
    const Sampling& given = options.sampling;
    return {options.max_tokens.value_or(0),
            given.temperature,
            given.top_k,
            given.top_p,
            given.min_p,
            given.penalties.repetition,
            given.penalties.presence,
            given.penalties.frequency,
            given.seed.has_value(),
            given.seed.value_or(0)};
}

// On a terminal, a model's text must not be able to move the cursor or set the title.
// NOLINTNEXTLINE(misc-const-correctness): the library's callback has this type
bool print(const char* bytes, size_t size, void* output) {
    const Output& out = *static_cast<const Output*>(output);
    Text text = Utf8Stream().push({bytes, size});
    const bool is_shown = out.is_terminal();
    for (char32_t& each : text) {
        const bool is_control = each < ' ' || (each >= 0x7F && each < 0xA0);
        if (is_control && each != '\n' && each != '\t' && is_shown) each = U'\uFFFD';
    }
    out.write(to_utf8(text));
    return true;
}

std::string json_of(const vknn_result& result, const std::vector<double>& shares) {
    const auto backend = [](bool on_gpu) { return on_gpu ? R"("vulkan")" : R"("cpu")"; };
    std::string probabilities;
    for (const double share : shares)
        probabilities += concat(probabilities.empty() ? "" : ", ", share);
    return concat(R"({"finish_reason": ")", result.finish == VKNN_STOPPED ? "stop" : "length",
                  R"(", "prompt_tokens": )", result.prompt_tokens, R"(, "cached_tokens": )",
                  result.cached_tokens, R"(, "answer_tokens": )", result.answer_tokens,
                  R"(, "backend": {"vision": )", backend(result.vision_on_gpu), R"(, "decoder": )",
                  backend(result.decoder_on_gpu), R"(}, "timings": {"load_ms": )", result.load_ms,
                  R"(, "preprocess_ms": )", result.preprocess_ms, R"(, "vision_ms": )",
                  result.vision_ms, R"(, "prefill_ms": )", result.prefill_ms, R"(, "ttft_ms": )",
                  result.ttft_ms, R"(, "decode_tok_s": )", result.decode_tok_s, R"(, "total_ms": )",
                  result.total_ms, "}",
                  shares.empty() ? "" : concat(R"(, "probabilities": [)", probabilities, "]"), "}");
}

void answer(vknn_chat* chat, const Options& options, Output& out) {
    const std::vector<std::string>& names = options.questions.choices;
    std::vector<double> shares(names.size());
    vknn_result result = {};
    if (names.empty()) {
        const vknn_sampling sampling = sampling_of(options);
        check(vknn_chat_answer(chat, &sampling, print, &out, &result));
    } else {
        std::vector<const char*> choices;
        for (const std::string& name : names) choices.push_back(name.c_str());
        int32_t chosen = 0;
        check(vknn_chat_choose(chat, choices.data(), choices.size(), &chosen, shares.data(),
                               &result));
        print(names[chosen].data(), names[chosen].size(), &out);
    }
    out.write("\n");
    if (result.dropped_turns > 0)
        note(concat("the context is full, so the oldest turns were left out: ",
                    result.dropped_turns));
    if (options.questions.prints_timings) {
        std::fprintf(stderr, "%s\n", json_of(result, shares).c_str());
    } else if (result.finish == VKNN_CUT) {
        note(concat("the answer was cut after ", result.answer_tokens,
                    " tokens; raise --max-tokens or --context"));
    }
}

}  // namespace

void ask(const Options& options) {
    const Questions& questions = options.questions;
    std::vector<Rgb> pictures;
    for (const std::string& path : questions.images) pictures.push_back(read_picture(path));

    Output out;
    const ModelHandle model = open_model(options);
    vknn_chat* opened = nullptr;
    check(vknn_chat_open(model.get(), questions.system.data(), questions.system.size(), &opened));
    const ChatHandle chat(opened, vknn_chat_close);
    for (const Rgb& each : std::exchange(pictures, {})) {
        const vknn_picture picture = {each.bytes.data(), each.width, each.height,
                                      each.stride(),     VKNN_RGB,   questions.split};
        check(vknn_chat_add_picture(chat.get(), &picture));
    }
    for (const std::string& prompt : questions.prompts) {
        check(vknn_chat_add_text(chat.get(), prompt.data(), prompt.size()));
        answer(chat.get(), options, out);
    }
    if (const vknn_status gpu = vknn_model_gpu_status(model.get()); gpu.code != VKNN_OK)
        note(concat("the CPU took over: ", gpu.message));
}

}  // namespace vknn
