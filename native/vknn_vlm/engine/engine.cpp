#include "engine/engine.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "model/dynamic_tower.h"
#include "model/vision_tower.h"

namespace vknn {
namespace {

constexpr int kDefaultContext = 8192;

// The most prefixes that one pass scores, and the longest. A pass repeats what its first extends.
constexpr size_t kTreeSize = 32;

// The most rows of a pass that go to drafts. The rest keeps a prefill moving beside them.
constexpr int kDraftRows = 128;

int choose_context(int wanted, int limit) {
    if (wanted > limit) {
        throw Error(Fault::usage, "--context is ", wanted, ", but this model's limit is ", limit);
    }
    return wanted > 0 ? wanted : std::min(kDefaultContext, limit);
}

// Lends a backend a cancel check for as long as it lives, which must not be across a fallback.
class CancelScope {
public:
    CancelScope(Backend& backend, const CancelCheck& check) : backend_(backend) {
        backend_.set_cancel_check(&check);
    }
    CancelScope(const CancelScope&) = delete;
    CancelScope& operator=(const CancelScope&) = delete;
    ~CancelScope() { backend_.set_cancel_check(nullptr); }

private:
    Backend& backend_;
};

bool all_finite(const std::vector<float>& values) {
    return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

}  // namespace

Engine::Engine(const ModelFile& file, Backends backends, int context, Precision precision)
    : file_(file),
      precision_(precision),
      context_(choose_context(context, read_decoder_config(file).max_context)),
      vision_(read_vision_config(file)) {
    load(std::move(backends));
}

void Engine::load(Backends backends) {
    if (encoding_) encoding_->image.wait();  // the tower may be running on the old backends
    // All that the old backends made must go before they do.
    for (Sequence& sequence : sequences_) sequence.replace_state({});
    image_encoder_.reset();
    decoder_.reset();
    backends_ = std::move(backends);

    decoder_ = std::make_unique<Decoder>(*backends_.decoder, file_, precision_, kPrefillChunk);
    Backend& backend = *backends_.vision;
    const int width = decoder().stack.width;
    if (backends_.accelerated) {
        image_encoder_ = backends_.accelerated;
    } else if (vision_ && vision_->is_dynamic()) {
        image_encoder_ =
            std::make_unique<DynamicTower>(backend, file_, *vision_, width, precision_);
    } else if (vision_) {
        image_encoder_ = std::make_unique<VisionTower>(backend, file_, *vision_, width, precision_);
    }
    for (Sequence& sequence : sequences_)
        sequence.replace_state(decoder_->stack().make_state(context_));
}

void Engine::fall_back_to(Backends spares, Notice notice) {
    spares_ = std::move(spares);
    notice_ = std::move(notice);
}

// False if the spares cannot help. Afterwards the KV caches are empty, so the next steps prefill
// again.
bool Engine::fall_back(const std::string& backend, const Error& error) {
    if (error.fault() != Fault::backend || !spares_) return false;
    Backends spares = std::move(*spares_);
    spares_.reset();
    notice_({backend, error.what()});
    load(std::move(spares));
    return true;
}

// Does `work` with the decoder, and again with the spare one if that fails.
template <class Work>
auto Engine::with_decoder(const CancelCheck& check_cancel, const Work& work) {
    while (true) {
        try {
            const CancelScope scope(*backends_.decoder, check_cancel);
            return work();
        } catch (const Error& error) {
            if (!fall_back(backends_.decoder->name(), error)) throw;
        }
    }
}

Sequence& Engine::add_sequence() {
    StackState state = with_decoder([] {}, [&] { return decoder_->stack().make_state(context_); });
    return sequences_.emplace_back(std::move(state), context_);
}

void Engine::remove_sequence(const Sequence& sequence) {
    sequences_.remove_if([&](const Sequence& other) { return &other == &sequence; });
}

const VisionConfig& Engine::required_vision() const {
    if (!vision_) throw Error(Fault::request, "this model takes no pictures");
    return *vision_;
}

Image Engine::encode(Picture picture, CancelCheck check_cancel) {
    start_encoding(std::move(picture), std::move(check_cancel));
    return finish_encoding();
}

void Engine::start_encoding(Picture picture, CancelCheck check_cancel) {
    required_vision();
    if (!all_finite(picture.pixels)) {
        throw Error(Fault::request, "the tile has values that are not finite");
    }
    encoding_ = std::make_unique<Encoding>(
        Encoding{std::move(picture), std::move(check_cancel), image_encoder_->backend_name()});
    encoding_->image =
        std::async(encodes_in_parallel() ? std::launch::async : std::launch::deferred,
                   [this, &job = *encoding_] { return run_tower(job.picture, job.check_cancel); });
}

Image Engine::finish_encoding() {
    const std::unique_ptr<Encoding> job = std::move(encoding_);
    try {
        return job->image.get();
    } catch (const Error& error) {
        // The decoder may have failed too since the start, and the spares are then in place.
        const bool replaced = job->backend != image_encoder_->backend_name();
        if (replaced && error.fault() == Fault::backend) {
            notice_({job->backend, error.what()});
        } else if (!fall_back(job->backend, error)) {
            throw;
        }
    }
    return run_tower(job->picture, job->check_cancel);
}

bool Engine::encodes_in_parallel() const {
    return image_encoder_ && image_encoder_->backend_name() != backends_.decoder->name();
}

bool Engine::is_encoding() const {
    return encoding_ &&
           encoding_->image.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
}

Image Engine::run_tower(const Picture& picture, const CancelCheck& check_cancel) {
    const CancelScope scope(*backends_.vision, check_cancel);
    backends_.vision->begin_pass(/*is_decoding=*/false);
    auto image =
        std::make_shared<const ImageEmbedding>(image_encoder_->encode(picture, check_cancel));
    if (!all_finite(image->values)) {
        throw Error(Fault::backend, "the ", image_encoder_->backend_name(),
                    " backend gave image rows that are not finite");
    }
    return image;
}

void Engine::start(Sequence& sequence, const Tokens& prompt, std::optional<Generation> generation) {
    // A draft's rows would be summed in another order than decoding's, and change the answer.
    if (generation && !shares_passes()) generation->speculation.reset();
    sequence.start(prompt, std::move(generation));
    sequence.forget_decoded(decoder_->min_invariant_rows());
}

void Engine::step(const std::vector<Sequence*>& sequences, const CancelCheck& check_cancel) {
    with_decoder(check_cancel, [&] {
        std::vector<Sequence*> ready;
        for (Sequence* sequence : sequences) {
            if (!sequence->is_generating() || sequence->is_waiting()) continue;
            // A cancelled pass leaves the first layers ahead of the others.
            sequence->rewind(sequence->computed_);
            ready.push_back(sequence);
        }
        const Pass pass = plan_pass(ready);
        if (shares_passes()) return run_pass(pass, check_cancel);
        // Vulkan's GEMV and GEMM sum in different orders, so decoding in a prefill's pass would
        // make an answer depend on its neighbours.
        run_pass({pass.prefilling}, check_cancel);
        run_pass({nullptr, pass.decoding}, check_cancel);
    });
}

Engine::Pass Engine::plan_pass(const std::vector<Sequence*>& ready) {
    Pass pass;
    int room = kDraftRows;
    for (Sequence* sequence : ready) {
        // After a rejected draft, a recurrent state also lacks the tokens that were right.
        const int extra = sequence->missing() - 1 + sequence->draft_size();
        if (extra == 0 || (sequence->may_draft() && extra <= room)) {
            pass.decoding.push_back(sequence);
            room -= extra;
        } else if (!pass.prefilling || sequence->last_chunk_ < pass.prefilling->last_chunk_) {
            pass.prefilling = sequence;
        }
    }
    if (Sequence* prefilling = pass.prefilling) {
        prefilling->last_chunk_ = ++chunks_;
        for (const Sequence& other : sequences_) {
            if (shares_passes() && &other != prefilling) prefilling->share_prefix(other);
        }
    }
    const auto count = static_cast<int>(pass.decoding.size());
    for (int i = 0; i < count; ++i)
        room -= pass.decoding[i]->make_draft(room / (count - i), count - 1, row_cost_.per_row());
    std::partition(pass.decoding.begin(), pass.decoding.end(),
                   std::mem_fn(&Sequence::needs_logits));
    return pass;
}

// The prefill comes first, so that the rows whose logits may be wanted are the last of the pass.
void Engine::run_pass(const Pass& pass, const CancelCheck& check_cancel) {
    std::vector<Sequence*> owners;  // of those rows; null where the next token is known
    for (Sequence* sequence : pass.decoding) {
        owners.insert(owners.end(), sequence->missing() - 1, nullptr);
        owners.insert(owners.end(), 1 + sequence->draft_size(), sequence);
    }
    const int min_rows =
        decoder_->min_invariant_rows();  // which a prefill leaves for its last pass
    Decoder::Input input;
    if (Sequence* sequence = pass.prefilling) {
        const int room = decoder_->max_rows() - static_cast<int>(owners.size());
        const int left = sequence->missing();
        sequence->add_rows(*decoder_, left <= room ? left : std::min(room, left - min_rows), input);
        owners.insert(owners.begin(), sequence);
    }
    for (Sequence* sequence : pass.decoding) {
        sequence->add_rows(*decoder_, sequence->missing(), input);
        sequence->add_draft(*decoder_, input);
    }
    if (owners.empty()) return;

    const Stopwatch clock;
    const Rows hidden = decoder_->forward(input, static_cast<int>(owners.size()), check_cancel);
    if (pass.prefilling) pass.prefilling->note_computed(input.segments[0].rows, min_rows);
    for (Sequence* sequence : pass.decoding) {
        sequence->note_computed(sequence->missing(), min_rows);
        sequence->computed_draft_ = sequence->draft_size();
    }
    sample(owners, hidden);
    if (!pass.prefilling) row_cost_.add_pass(hidden.count, clock.ms());
}

// Neighbouring rows that sample alike share a pass over the output matrix. It ends with the group
// in which a draft is rejected.
void Engine::sample(const std::vector<Sequence*>& owners, Rows hidden) {
    const auto is_wanted = [&](int row) { return owners[row] && owners[row]->takes_row(); };
    for (int begin = 0, end = 1; begin < hidden.count; begin = end++) {
        if (!is_wanted(begin)) continue;
        const bool needs_logits = owners[begin]->needs_logits();
        const int limit = std::min(hidden.count, begin + Decoder::kMaxOutputs);
        while (end < limit && is_wanted(end) && owners[end]->needs_logits() == needs_logits) ++end;
        end = begin + sample_group(&owners[begin], hidden.slice(begin, end));
    }
}

// Returns how many of the rows it has dealt with.
int Engine::sample_group(Sequence* const* owners, Rows hidden) {
    Sequence& first = *owners[0];
    if (first.takes_likeliest() && !first.is_waiting() && first.mask()) {
        if (const std::optional<int> token =
                decoder_->greedy_token_among(hidden.slice(0, 1), *first.mask(), hidden.count)) {
            first.accept(*token);
            return 1;
        }
    }
    if (first.needs_logits()) {
        const int vocabulary = decoder().vocabulary;
        const float* row = decoder_->logits(hidden).data();
        for (int i = 0; i < hidden.count; ++i, row += vocabulary) {
            if (owners[i]->takes_row()) owners[i]->take_logits(row, vocabulary);
        }
    } else {
        const std::vector<int> tokens = decoder_->greedy_tokens(hidden);
        for (int i = 0; i < hidden.count; ++i) {
            if (owners[i]->takes_row()) owners[i]->accept(tokens[i]);
        }
    }
    return hidden.count;
}

Outcome Engine::generate(Sequence& sequence, const Tokens& prompt, Generation generation,
                         const CancelCheck& check_cancel) {
    start(sequence, prompt, std::move(generation));
    try {
        while (sequence.is_generating()) step({&sequence}, check_cancel);
    } catch (const Cancelled&) {
        sequence.cancel();
    }
    return sequence.outcome();
}

const std::vector<float>& Engine::logits(Sequence& sequence, const Tokens& prompt,
                                         const CancelCheck& check_cancel) {
    sequence.start(prompt, std::nullopt);
    while (sequence.is_generating()) step({&sequence}, check_cancel);
    return sequence.logits_.front();
}

std::vector<double> Engine::score(Sequence& sequence, const Answers& answers,
                                  const CancelCheck& check_cancel, std::optional<double> margin) {
    const std::vector<float> first = sequence.logits_.front();
    const auto is_short = [](const std::vector<int>& ids) { return ids.size() <= kTreeSize; };
    // After a fallback, the state lacks the prompt.
    if (shares_passes() && sequence.missing() == 0 && !margin &&
        std::all_of(answers.begin(), answers.end(), is_short)) {
        return score_all_answers(answers, first,
                                 [&](const Answers& prefixes, const LogitsTaker& take) {
                                     run_tree(sequence, prefixes, take, check_cancel);
                                 });
    }
    Tokens tokens = sequence.tokens();
    const size_t prompt_size = tokens.size();
    const auto next_logits = [&](const std::vector<int>& prefix) -> const std::vector<float>& {
        tokens.resize(prompt_size);
        for (const int id : prefix) append_token(tokens, id);
        return prefix.empty() ? first : logits(sequence, tokens, check_cancel);
    };
    return score_answers(answers, margin, next_logits);
}

// Only on the CPU, so there is nothing to fall back to.
void Engine::run_tree(Sequence& sequence, const Answers& prefixes, const LogitsTaker& take,
                      const CancelCheck& check_cancel) {
    const std::ptrdiff_t vocabulary = decoder().vocabulary;
    for (size_t begin = 0; begin < prefixes.size(); begin += kTreeSize) {
        const std::vector<int>& deepest = prefixes[begin];
        Answers tree;
        for (auto end = deepest.begin() + 1; end != deepest.end(); ++end)
            tree.emplace_back(deepest.begin(), end);
        const auto repeated = static_cast<int>(tree.size());
        for (size_t i = begin; i < std::min(begin + kTreeSize, prefixes.size()); ++i)
            tree.push_back(prefixes[i]);

        Decoder::Input input;
        sequence.add_tree(*decoder_, tree, input);
        sequence.rewind(sequence.prompt_size_);  // the first pass took a snapshot there
        const Rows hidden = decoder_->forward(input, static_cast<int>(tree.size()), check_cancel);
        sequence.note_computed(sequence.missing(), 1);
        for (int row = repeated; row < hidden.count; row += Decoder::kMaxOutputs) {
            const int end = std::min(row + Decoder::kMaxOutputs, hidden.count);
            const std::vector<float>& all = decoder_->logits(hidden.slice(row, end));
            for (auto each = all.begin(); each != all.end(); each += vocabulary)
                take({each, each + vocabulary});
        }
    }
}

}  // namespace vknn
