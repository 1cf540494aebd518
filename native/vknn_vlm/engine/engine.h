// A model loaded on its backends, and the sequences that it continues.
#pragma once

#include <functional>
#include <future>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/row_cost.h"
#include "engine/scoring.h"
#include "engine/sequence.h"
#include "model/decoder.h"
#include "model/image_encoder.h"

namespace vknn {

// The two stages share nothing but image rows, so each may have a backend of its own.
struct Backends {
    std::shared_ptr<Backend> vision, decoder;
    // If set, it stands in for the tower on `vision`, which must then not be the decoder's backend.
    std::shared_ptr<ImageEncoder> accelerated = nullptr;
};

// Thrown by a CancelCheck to abandon the work at hand.
struct Cancelled : std::exception {};

// A backend that failed, as the handshake names it, and how.
struct Fallback {
    std::string backend;
    std::string cause;
};

class Engine {
public:
    using Notice = std::function<void(const Fallback&)>;

    // The most tokens of a prefill in one step. It bounds the scratch memory.
    static constexpr int kPrefillChunk = 192;

    // `file` must outlive the engine. A `context` of 0 asks for the default.
    Engine(const ModelFile& file, Backends backends, int context, Precision precision);

    // If a backend ever fails, the work goes on with `spares`, and `notice` is called.
    void fall_back_to(Backends spares, Notice notice);

    const Backends& backends() const { return backends_; }
    const DecoderConfig& decoder() const { return decoder_->config(); }
    int context() const { return context_; }
    // Both are null for a text model.
    const VisionConfig* vision() const { return vision_ ? &*vision_ : nullptr; }
    const ImageEncoder* image_encoder() const { return image_encoder_.get(); }
    // Throws a request error for a text model.
    const VisionConfig& required_vision() const;

    // The engine owns its sequences, because their KV caches must move if a backend fails.
    Sequence& add_sequence();
    void remove_sequence(const Sequence& sequence);

    Image encode(Picture picture, CancelCheck check_cancel);

    // The same in two halves, for one picture at a time. Where the stages have different backends,
    // the tower runs on another thread, and the decoder may be used between the two calls.
    void start_encoding(Picture picture, CancelCheck check_cancel);
    Image finish_encoding();
    bool encodes_in_parallel() const;
    bool is_encoding() const;  // on that other thread

    // Has the following steps answer `prompt`, or without a `generation` only prefill it, for
    // `score`. The prompt must not be empty, and must fit the context.
    void start(Sequence& sequence, const Tokens& prompt, std::optional<Generation> generation);

    // Advances each sequence that is decoding by a token and what is right of its draft, and one of
    // the others, in turns, by a chunk of its prefill. None affects another's result. After a
    // cancel, the steps can go on.
    void step(const std::vector<Sequence*>& sequences, const CancelCheck& check_cancel);

    // Steps one sequence until its answer ends. A cancel ends it too. It takes no masks.
    Outcome generate(Sequence& sequence, const Tokens& prompt, Generation generation,
                     const CancelCheck& check_cancel);

    // The logits of the token that follows `prompt`, valid until the next call of any method.
    const std::vector<float>& logits(Sequence& sequence, const Tokens& prompt,
                                     const CancelCheck& check_cancel);

    // The log-probability of each of `answers` after the prompt that `sequence` has just prefilled.
    // All of them must fit the context.
    std::vector<double> score(Sequence& sequence, const Answers& answers,
                              const CancelCheck& check_cancel,
                              std::optional<double> margin = std::nullopt);

private:
    struct Encoding {
        Picture picture;
        CancelCheck check_cancel;
        std::string backend;            // on which it was started
        std::future<Image> image = {};  // last, because its thread reads the others
    };

    struct Pass {
        Sequence* prefilling = nullptr;
        std::vector<Sequence*> decoding = {};
    };

    void load(Backends backends);
    bool fall_back(const std::string& backend, const Error& error);
    Image run_tower(const Picture& picture, const CancelCheck& check_cancel);
    // Whether a row's results are the same whatever else is in its pass.
    bool shares_passes() const { return decoder_->min_invariant_rows() == 1; }
    Pass plan_pass(const std::vector<Sequence*>& ready);
    void run_pass(const Pass& pass, const CancelCheck& check_cancel);
    void sample(const std::vector<Sequence*>& owners, Rows hidden);
    int sample_group(Sequence* const* owners, Rows hidden);
    void run_tree(Sequence& sequence, const Answers& prefixes, const LogitsTaker& take,
                  const CancelCheck& check_cancel);
    template <class Work>
    auto with_decoder(const CancelCheck& check_cancel, const Work& work);

    const ModelFile& file_;
    Precision precision_;
    int context_;
    std::optional<VisionConfig> vision_;
    std::optional<Backends> spares_;
    Notice notice_;
    // The members below hold memory of the backends, and so are destroyed before them.
    Backends backends_;
    std::unique_ptr<Decoder> decoder_;
    std::shared_ptr<ImageEncoder> image_encoder_;
    std::list<Sequence> sequences_;
    RowCost row_cost_;
    std::unique_ptr<Encoding> encoding_;  // between start_encoding and finish_encoding
    uint64_t chunks_ = 0;                 // of prefills, so far
};

}  // namespace vknn
