// Speculative decoding: fewer passes, and never another answer.
#include <deque>

#include "engine_rig.h"

namespace vknn::test {
namespace {

Ids answer_of(const Sequence& sequence, const Tokens& prompt) {
    Ids ids;
    for (size_t i = prompt.size(); i < sequence.tokens().size(); ++i)
        ids.push_back(sequence.tokens()[i].id);
    return ids;
}

Ids counting(int first, int count) {
    Ids ids;
    for (int i = 0; i < count; ++i) ids.push_back(first + i);
    return ids;
}

Ids joined(std::initializer_list<Ids> parts) {
    Ids ids;
    for (const Ids& part : parts) ids.insert(ids.end(), part.begin(), part.end());
    return ids;
}

// With tokens changed, left out, added and unknown.
Ids garbled(const Ids& ids, Random& random) {
    Ids result;
    for (const int id : ids) {
        const int fault = random.between(0, 39);
        if (fault < 2) result.push_back(random.between(0, 255));
        if (fault == 2) result.push_back(kGap);
        if (fault == 0 || fault > 3) result.push_back(id);
    }
    return result;
}

// A client whose masks depend on the answer so far. It sends them late, one at a time.
struct Client {
    Ids answer;
    std::deque<int> draft;
    std::deque<TokenMask> unsent = {mask_after({})};
    std::deque<TokenMask> sent;

    static TokenMask mask_after(const Ids& ids) {
        const int key = static_cast<int>(ids.size()) + (ids.empty() ? 0 : ids.back());
        return key % 4 == 0 ? TokenMask{0, 0x11} : TokenMask(32, 0x55 << (key % 2));
    }

    void take_token(int token) {
        answer.push_back(token);
        if (!draft.empty() && draft.front() == token) return draft.pop_front();
        draft.clear();
        unsent.push_back(mask_after(answer));
    }

    void take_draft(const Ids& ids) {
        Ids ahead = answer;
        for (const int id : ids) {
            ahead.push_back(id);
            draft.push_back(id);
            unsent.push_back(mask_after(ahead));
        }
    }

    void send() {
        if (unsent.empty()) return;
        sent.push_back(unsent.front());
        unsent.pop_front();
    }

    std::optional<TokenMask> next_mask() {
        if (sent.empty()) return std::nullopt;
        TokenMask mask = sent.front();
        sent.pop_front();
        return mask;
    }
};

// One answer, with settings that follow from its seed.
struct Run {
    Tokens prompt;
    Client client;
    std::vector<double> logprobs;
    Sequence* sequence;

    Run(Engine& engine, unsigned seed, std::optional<Ids> prediction)
        : prompt(text(seed, 3 + static_cast<int>(seed) % 5 * 50)),
          sequence(&engine.add_sequence()) {
        Random random(seed);
        Sampling settings = {random.between(0, 1) * 1.5F, 0, 1, seed};
        if (random.between(0, 2) == 0) settings.penalties = {1.3F, 0.2F, 0.1F};
        Generation generation = {60, {random.between(0, 255)}, Sampler(settings)};
        if (random.between(0, 2) == 0) generation.top_logprobs = 2;
        if (random.between(0, 1) == 0) generation.mask = [this] { return client.next_mask(); };
        generation.emit = [this](int token) {
            client.take_token(token);
            for (const Logprob& each : sequence->logprobs()) logprobs.push_back(each.value);
        };
        if (prediction)
            generation.speculation = {*prediction,
                                      [this](const Ids& ids) { client.take_draft(ids); }};
        engine.start(*sequence, prompt, generation);
    }
};

void finish(Engine& engine, std::list<Run>& runs, Random& random) {
    std::vector<Sequence*> all;
    for (const Run& run : runs) all.push_back(run.sequence);
    while (std::any_of(all.begin(), all.end(), std::mem_fn(&Sequence::is_generating))) {
        for (Run& run : runs) {
            for (int count = random.between(0, 8); count > 0; --count) run.client.send();
            run.sequence->resume();
        }
        engine.step(all, kNever);
    }
}

Ids draft_after(const Ids& prompt, const Ids& prediction, const Ids& answer, int neighbours = 0) {
    Drafter drafter(extended({}, prompt), prediction);
    for (const int id : answer) drafter.add(id);
    return drafter.draft(100, neighbours, 0.1F);
}

}  // namespace

TEST_CASE("drafts change no token, logprob or later logit, whatever else is under way") {
    for (const ModelFile* file : {&tiny_model(), &hybrid_model()}) {
        int accepted = 0;
        int drafted = 0;
        for (unsigned seed = 0; seed < 6; ++seed) {
            Random random(seed);
            Rig plain = {*file};
            Rig drafting = {*file};
            std::list<Run> expected, got;
            for (unsigned i = 0; i <= seed; ++i)
                expected.emplace_back(plain.engine, 10 * seed + i, std::nullopt);
            finish(plain.engine, expected, random);
            for (const Run& run : expected) {
                got.emplace_back(drafting.engine, 10 * seed + got.size(),
                                 garbled(answer_of(*run.sequence, run.prompt), random));
            }
            finish(drafting.engine, got, random);

            auto other = expected.begin();
            for (const Run& run : got) {
                const Sequence& reference = *other->sequence;
                CHECK(answer_of(*run.sequence, run.prompt) == answer_of(reference, run.prompt));
                CHECK(run.sequence->outcome().finish == reference.outcome().finish);
                CHECK(run.logprobs == other->logprobs);
                accepted += run.sequence->outcome().accepted;
                drafted += run.sequence->outcome().drafted;
                const Tokens next = extended(reference.tokens(), {7, 8});
                CHECK(drafting.engine.logits(*run.sequence, next, kNever) == plain.logits(next));
                ++other;
            }
        }
        // Both happened often, even if rows were measured at their greatest cost.
        CHECK(accepted > 400);
        CHECK(drafted > accepted + 40);
    }
}

TEST_CASE("a right prediction takes few passes, and none where the sums would change") {
    for (const int invariant_rows : {1, 4}) {
        Rig rig;
        rig.backend->invariant_rows = invariant_rows;
        const Tokens prompt = text(1, 5);
        Generation generation = sampling(1, kContext);
        rig.engine.generate(rig.sequence, prompt, generation, kNever);
        const Ids answer = answer_of(rig.sequence, prompt);

        generation.speculation = {answer};
        rig.engine.start(rig.sequence, prompt, generation);
        size_t steps = 0;
        for (; rig.sequence.is_generating(); ++steps) rig.engine.step({&rig.sequence}, kNever);
        CHECK(answer_of(rig.sequence, prompt) == answer);
        CHECK(rig.sequence.outcome().finish == Finish::context);
        CHECK((invariant_rows == 1 ? 5 * steps < answer.size() : steps == answer.size()));
    }
}

TEST_CASE("drafts leave a recurrent state the snapshots of its prompt") {
    Rig rig = {hybrid_model()};
    const Tokens prompt = text(1, 30);
    Generation generation = sampling(1, 200);
    rig.engine.generate(rig.sequence, prompt, generation, kNever);
    Random random(0);
    generation.speculation = {garbled(answer_of(rig.sequence, prompt), random)};
    CHECK(rig.engine.generate(rig.sequence, prompt, generation, kNever).accepted > 80);
    CHECK(rig.engine.generate(rig.sequence, prompt, generation, kNever).cached >= 22);
}

TEST_CASE("a draft keeps its place in the prediction") {
    const Ids phrase = {1, 2, 3};
    const Ids page =
        joined({counting(100, 9), phrase, {50, 51}, counting(200, 9), phrase, {60, 61}});
    const Ids so_far = joined({counting(100, 9), phrase, {50, 51}, counting(200, 8)});
    CHECK(draft_after({9}, page, joined({so_far, {208}, phrase})) == Ids{60, 61});
    CHECK(draft_after({9}, page, joined({so_far, {77}, phrase})) == Ids{60, 61});
    CHECK(draft_after({9}, page, joined({so_far, {77, 208}, phrase})) == Ids{60, 61});
    CHECK(draft_after({9}, page, joined({so_far, phrase})) == Ids{60, 61});

    const Ids outline = {1, 10, 2, kGap, 3, 11, 2, kGap, 3, 12, 2, kGap};
    CHECK(draft_after({9}, outline, {1, 10, 2, 70, 71, 3, 11, 2, 72, 73, 74, 3}) == Ids{12, 2});
}

TEST_CASE("a draft comes from the prompt or the answer, and only where it is likely to pay") {
    CHECK(draft_after(counting(10, 30), {}, counting(15, 10)).at(0) == 25);
    CHECK(draft_after({9}, {}, joined({counting(10, 30), counting(10, 10)})).at(0) == 20);
    CHECK(draft_after(counting(10, 30), {}, {50, 60, 70}).empty());
    CHECK(draft_after(counting(10, 30), {}, {11, 50, 15, 51, 19, 52, 23, 53, 27}).empty());

    const Ids page = counting(0, 250);
    CHECK(draft_after({9}, page, counting(0, 100)).size() >
          draft_after({9}, page, counting(0, 2)).size());
    CHECK(draft_after({9}, page, counting(0, 2)).size() >
          draft_after({9}, page, counting(0, 2), 7).size());
}

TEST_CASE("the cost of a row follows the passes' times") {
    RowCost cost;
    for (int i = 0; i < 100; ++i) {
        cost.add_pass(1, i == 90 ? 1000 : 10);
        cost.add_pass(11, 10 * (1 + RowCost::kBatching) + 30);
    }
    CHECK(cost.per_row() == doctest::Approx(0.3).epsilon(0.03));
    cost.add_pass(2, 1e6);
    CHECK(cost.per_row() == 0.5F);
}

}  // namespace vknn::test
