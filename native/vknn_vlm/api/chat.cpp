#include "api/chat.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "engine/prompt.h"
#include "text/answer_stream.h"
#include "text/choices.h"

namespace vknn::api {
namespace {

constexpr size_t kMaxTextBytes = 1'000'000;

std::atomic<uint64_t> chats_opened{0};

Text checked(std::string_view bytes, const char* what, size_t bytes_so_far = 0) {
    if (bytes.size() > kMaxTextBytes - bytes_so_far)
        throw Error(Fault::request, what, " is over the limit of 1 MB; shorten it");
    std::optional<Text> text = from_utf8(bytes);
    if (!text) throw Error(Fault::request, what, " is not valid UTF-8; convert it to that");
    return std::move(*text);
}

}  // namespace

// One question's turn on the engine, with the timings that all kinds of question share.
struct Chat::Asking {
    const Chat& chat;
    vknn_result& result;
    const CancelCheck check_cancel;
    Model::Turn turn;
    Engine& engine;
    Sequence& sequence;
    const Stopwatch clock;
    std::vector<Image> images;  // of the question's tiles

    Asking(const Chat& asker, vknn_result& filled)
        : chat(asker),
          result(filled),
          check_cancel([&asker] {
              if (asker.is_cancelled_) throw Cancelled();
          }),
          turn(*chat.model_, check_cancel),
          engine(turn.engine()),
          sequence(turn.sequence_of(chat.id_)) {
        result.load_ms = turn.take_load_ms();
    }
    Asking(const Asking&) = delete;
    Asking& operator=(const Asking&) = delete;

    ~Asking() {
        const ImageEncoder* tower = engine.image_encoder();
        result.vision_on_gpu = tower && tower->backend_name() == "vulkan";
        result.decoder_on_gpu = engine.backends().decoder->name() == "vulkan";
        result.total_ms = result.load_ms + elapsed_ms();
    }

    double elapsed_ms() const { return result.preprocess_ms + clock.ms(); }

    // Equal tiles, such as blank ones, are encoded once.
    void encode(const std::vector<Rgb>& tiles) {
        const std::optional<Tiler>& tiler = chat.prompting_.tiler;
        if (!tiler) return;
        for (const Rgb& tile : tiles) {
            const size_t first = std::find(tiles.begin(), tiles.end(), tile) - tiles.begin();
            images.push_back(first < images.size()
                                 ? images[first]
                                 : engine.encode(tiler->normalised(tile), check_cancel));
        }
        result.vision_ms = clock.ms();
    }

    Tokens tokens_of(const Fitted& prompt) const {
        std::vector<Image> shown;
        for (size_t i = prompt.dropped; i < chat.images_.size(); ++i)
            shown.insert(shown.end(), chat.images_[i].begin(), chat.images_[i].end());
        shown.insert(shown.end(), images.begin(), images.end());
        Tokens tokens;
        PromptResolver(engine).append(tokens, prompt.ids, shown, 0);
        result.prompt_tokens = static_cast<int32_t>(tokens.size());
        return tokens;
    }

    std::vector<double> score(const Fitted& prompt, const Choices& choices) {
        for (const std::vector<int>& ids : choices.answers()) engine.decoder().check_ids(ids);
        engine.logits(sequence, tokens_of(prompt), check_cancel);
        result.prefill_ms += sequence.outcome().prefill_ms;
        return engine.score(sequence, choices.answers(), check_cancel, choices.margin());
    }
};

Chat::Chat(std::shared_ptr<Model> model, std::string_view system)
    : model_(std::move(model)),
      prompting_(model_->prompting()),
      id_(++chats_opened),
      system_(checked(system, "the system prompt")) {}

// A cancel that came before the question began was meant for an earlier one.
Chat::Draft& Chat::draft() {
    if (next_) return *next_;
    is_cancelled_ = false;
    return next_.emplace(Draft{});
}

void Chat::add_text(std::string_view text) {
    Draft& question = draft();
    question.exchange.question += checked(text, "the prompt", question.text_bytes);
    question.text_bytes += text.size();
}

void Chat::add_picture(const PixelView& pixels, bool split) {
    if (!prompting_.tiler) {
        throw Error(Fault::request,
                    "this is a text model, which cannot see pictures; leave them "
                    "out, or use a vision model");
    }
    const Stopwatch clock;
    const Tiler& tiler = *prompting_.tiler;
    Draft& question = draft();
    std::vector<Tiling> parts =
        tiler.tile(to_rgb(pixels), split || prompting_.preset.always_splits, model_->context());
    int tokens = 0;
    for (const Rgb& tile : question.tiles) tokens += tiler.tokens_of(tile);
    for (const Tiling& part : parts)
        tokens += static_cast<int>(part.tiles.size()) * tiler.tokens_of(part.tiles[0]);
    if (tokens >= model_->context()) {
        throw Error(Fault::context, "the pictures take ", tokens,
                    " tokens, which leaves no room in a context of ", model_->context(),
                    "; give fewer, or do not split them");
    }
    for (Tiling& part : parts) {
        question.exchange.pictures.push_back(
            {part.rows, part.cols, tiler.tokens_of(part.tiles[0])});
        std::move(part.tiles.begin(), part.tiles.end(), std::back_inserter(question.tiles));
    }
    question.preprocess_ms += clock.ms();
}

Chat::Draft Chat::take_question() {
    Draft question = std::move(draft());
    next_.reset();
    if (!prompting_.unicode.stripped(question.exchange.question).empty()) return question;
    if (question.tiles.empty())
        throw Error(Fault::request,
                    "the prompt is empty; give a question, or a picture to describe");
    question.exchange.question = prompting_.preset.question;
    return question;
}

// Leaves out the oldest exchanges if the answer would lack room, by the rule of the host's
// context.py.
Chat::Fitted Chat::fit(const Exchange& question, int max_tokens, size_t least_room) const {
    const auto without = [&](size_t dropped) {
        std::vector<Exchange> kept(history_.begin() + dropped, history_.end());
        kept.push_back(question);
        return Fitted{prompting_.tokenizer.encode(prompting_.chat_template.render(system_, kept)),
                      dropped};
    };
    const size_t context = model_->context();
    const size_t limit = context - std::clamp<size_t>(context / 4, 1, max_tokens);
    Fitted prompt = without(0);
    const size_t most = prompt.ids.size() <= limit ? limit : limit - context / 8;
    while (prompt.ids.size() > most && prompt.dropped < history_.size())
        prompt = without(prompt.dropped + 1);
    if (prompt.ids.empty()) throw Error(Fault::request, "the prompt has no tokens; reword it");
    if (prompt.ids.size() + least_room > context) {
        throw Error(Fault::context, "the prompt has ", prompt.ids.size(),
                    " tokens, which leaves no room for an answer in a context of ", context,
                    "; shorten it");
    }
    return prompt;
}

void Chat::keep(Exchange exchange, std::vector<Image> images, size_t dropped, vknn_result& result) {
    history_.erase(history_.begin(), history_.begin() + dropped);
    images_.erase(images_.begin(), images_.begin() + dropped);
    images_.reserve(images_.size() + 1);  // so that the two cannot part when memory runs out
    history_.push_back(std::move(exchange));
    images_.push_back(std::move(images));
    result.dropped_turns = static_cast<int32_t>(dropped);
}

void Chat::answer(const Sampling& sampling, int max_tokens, const TextSink& sink,
                  vknn_result& result) try {
    const Stopwatch clock;
    Draft question = take_question();
    if (max_tokens == 0) max_tokens = prompting_.preset.max_tokens;
    const Fitted prompt = fit(question.exchange, max_tokens, 1);
    result.preprocess_ms = question.preprocess_ms + clock.ms();

    Asking asking(*this, result);
    asking.encode(question.tiles);
    Text& text = question.exchange.answer;
    AnswerStream stream(prompting_.tokenizer, prompting_.preset.spells_special_tokens);
    Generation generation = {max_tokens, asking.engine.decoder().end_tokens, Sampler(sampling)};
    generation.speculation.emplace();
    bool is_cut_short = false;  // the rest of an accepted draft still comes after a cancel
    generation.emit = [&](int token) {
        is_cut_short = is_cut_short || is_cancelled_;
        if (is_cut_short) return;
        if (result.answer_tokens++ == 0) result.ttft_ms = asking.elapsed_ms();
        const Text piece = stream.push(token);
        text += piece;
        if (!piece.empty() && !sink(to_utf8(piece))) cancel();
    };
    const Outcome outcome = asking.engine.generate(asking.sequence, asking.tokens_of(prompt),
                                                   std::move(generation), asking.check_cancel);

    const bool is_cancelled = is_cut_short || outcome.finish == Finish::cancelled;
    result.finish = is_cancelled                     ? VKNN_CANCELLED
                    : outcome.finish == Finish::stop ? VKNN_STOPPED
                                                     : VKNN_CUT;
    result.cached_tokens = outcome.cached;
    result.prefill_ms = outcome.prefill_ms;
    if (result.answer_tokens == 0) result.ttft_ms = asking.elapsed_ms();
    if (outcome.decode_ms > 0)
        result.decode_tok_s = outcome.decode_steps / outcome.decode_ms * 1000;
    if (!is_cancelled || !text.empty())
        keep(std::move(question.exchange), std::move(asking.images), prompt.dropped, result);
} catch (const Cancelled&) {
    result.finish = VKNN_CANCELLED;
}

Chat::Chosen Chat::choose(const std::vector<std::string_view>& names, vknn_result& result) try {
    const Stopwatch clock;
    Draft question = take_question();
    std::vector<Text> texts;
    for (const std::string_view name : names) texts.push_back(checked(name, "a choice"));
    const Choices choices(texts, question.exchange.question, prompting_.preset.follows_instructions,
                          prompting_.tokenizer, prompting_.unicode, prompting_.end_tokens);
    size_t longest = 0;
    for (const std::vector<int>& ids : choices.answers()) longest = std::max(longest, ids.size());
    std::vector<Fitted> prompts;
    for (const Text& wording : choices.wordings()) {
        question.exchange.question = wording;
        prompts.push_back(fit(question.exchange, prompting_.preset.max_tokens, longest));
    }
    result.preprocess_ms = question.preprocess_ms + clock.ms();

    Asking asking(*this, result);
    asking.encode(question.tiles);
    std::vector<std::vector<double>> scores;
    for (const Fitted& prompt : prompts) scores.push_back(asking.score(prompt, choices));
    std::vector<double> shares = choices.shares(scores);
    const size_t index = choices.likeliest(shares);
    result.ttft_ms = asking.elapsed_ms();
    question.exchange.answer = texts[index];
    keep(std::move(question.exchange), std::move(asking.images), prompts.back().dropped, result);
    return {static_cast<int>(index), std::move(shares)};
} catch (const Cancelled&) {
    result.finish = VKNN_CANCELLED;
    return {};
}

}  // namespace vknn::api
