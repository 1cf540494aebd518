// The life of a sequence: its prefix, its end, its scores, cancels and failures.
#include <cmath>

#include "engine/calibration.h"
#include "engine_rig.h"
#include "model/features.h"

namespace vknn::test {

TEST_CASE("a sequence computes only what follows the prefix that it has") {
    const Tokens prompt = text(1, 20);
    Rig rig;
    rig.logits(extended(prompt, {1, 2, 3}));
    CHECK(rig.computed() == 23);
    const Floats reused = rig.logits(extended(prompt, {4, 5}));
    CHECK(rig.computed() == 2);
    CHECK(rig.sequence.outcome().cached == 20);
    CHECK(worst_error(reused, Rig().logits(extended(prompt, {4, 5}))) < 1e-5);
    rig.logits(prompt);
    CHECK(rig.computed() == 1);
}

TEST_CASE("an answer ends at an end token, at its length, or with the context") {
    Rig rig;
    Ids emitted;
    const auto finish = [&](const Tokens& prompt, int max_tokens, const Ids& ends = {}) {
        emitted.clear();
        Generation generation = {max_tokens, ends};
        generation.emit = [&](int token) { emitted.push_back(token); };
        return rig.engine.generate(rig.sequence, prompt, generation, kNever).finish;
    };
    CHECK(finish(text(1, 5), 0) == Finish::length);
    CHECK(rig.computed() == 0);
    CHECK(finish(text(1, 5), 3) == Finish::length);
    REQUIRE(emitted.size() == 3);
    const int first = emitted[0];
    CHECK(finish(text(1, 5), 3, {first}) == Finish::stop);
    CHECK(emitted.empty());
    CHECK(rig.sequence.tokens().back().id == first);
    CHECK(finish(text(1, kContext - 2), 3) == Finish::context);
    CHECK(emitted.size() == 2);
    CHECK(finish(text(1, kContext - 2), 2) == Finish::length);
}

TEST_CASE("scores are sums of log-probabilities, and a shared prefix is computed once") {
    const Tokens prompt = text(1, 9);
    const std::vector<Ids> answers = {{5, 6, 7}, {8}, {5, 6, 9}, {5, 10, 11}};
    Rig rig;
    const std::vector<double> scores = rig.score(prompt, answers);
    CHECK(rig.computed() == 9 + 3);
    for (size_t i = 0; i < answers.size(); ++i) {
        double expected = 0;
        Tokens so_far = prompt;
        for (const int id : answers[i]) {
            const Floats logits = Rig().logits(so_far);
            expected += logits[id] - log_sum_exp(logits);
            append_token(so_far, id);
        }
        CHECK(std::abs(scores[i] - expected) < 1e-4);
    }
}

TEST_CASE("RoPE goes by the tokens' positions, not by their slots") {
    const Tokens prompt = text(1, 12);
    const auto shifted_from = [&](size_t first) {
        Tokens tokens = prompt;
        for (size_t i = first; i < tokens.size(); ++i) tokens[i].position[0] += 40;
        return tokens;
    };
    Rig rig;
    const Floats plain = rig.logits(prompt);
    // Only distances matter, so a shift of all changes nothing, and a gap does.
    CHECK(worst_error(rig.logits(shifted_from(6)), plain) > 1e-3);
    CHECK(rig.sequence.outcome().cached == 6);
    CHECK(worst_error(rig.logits(shifted_from(0)), plain) < 2e-5);
}

TEST_CASE("steps can go on after a cancel in the middle of the layers") {
    const Tokens prompt = text(1, 9);
    Rig rig;
    rig.engine.start(rig.sequence, prompt, sampling(1));
    int calls = 0;
    int cancels = 0;
    const auto layers = static_cast<int>(rig.engine.decoder().stack.layers.size());
    const CancelCheck now_and_then = [&] {
        if (++calls % (2 * layers) == 0) throw Cancelled();
    };
    while (rig.sequence.is_generating()) {
        try {
            rig.engine.step({&rig.sequence}, now_and_then);
        } catch (const Cancelled&) {
            ++cancels;
        }
    }
    CHECK(cancels > 5);
    CHECK((rig.sequence.tokens() == alone(prompt, 1)));
}

TEST_CASE("every sequence moves to the spare backend when one fails") {
    const Tokens prompts[] = {text(1, 9), text(2, 5)};
    Rig rig;
    std::vector<std::string> notices;
    const std::shared_ptr<Backend> spare = cpu_backend();
    rig.engine.fall_back_to({spare, spare},
                            [&](const Fallback& fallback) { notices.push_back(fallback.cause); });
    const std::vector<Sequence*> both = {&rig.sequence, &rig.engine.add_sequence()};
    for (size_t i = 0; i < 2; ++i) rig.engine.start(*both[i], prompts[i], sampling(i));
    for (int step = 0; step < 14; ++step) {
        rig.backend->broken = step >= 4;
        rig.engine.step(both, kNever);
    }
    CHECK(notices.size() == 1);
    for (size_t i = 0; i < 2; ++i) CHECK((both[i]->tokens() == alone(prompts[i], i)));
}

TEST_CASE("calibration shows each matrix once, and its samples do not see each other") {
    const auto observe = [](const std::vector<Ids>& samples) {
        std::map<std::string, Floats> seen;
        observe_linear_inputs(tiny_model(), cpu_backend(), Precision::high, samples,
                              [&](const std::string& name, const Floats& inputs, int /*width*/) {
                                  CHECK(seen.emplace(name, inputs).second);
                              });
        return seen;
    };
    const Ids first = {1, 2, 3};
    const Ids second = {4, 5, 6, 7, 8};
    const auto together = observe({first, second});
    // The output matrix is in two parts.
    CHECK(together.size() == 4 * read_decoder_config(tiny_model()).stack.layers.size() + 2);
    auto apart = observe({first});
    for (const auto& [name, inputs] : observe({second})) {
        apart[name].insert(apart[name].end(), inputs.begin(), inputs.end());
        CHECK(worst_error(together.at(name), apart[name]) < 1e-5);
    }
    CHECK_THROWS_AS(observe({}), Error);
    CHECK_THROWS_AS(observe({{1 << 20}}), Error);
}

TEST_CASE("features that the runner lacks are refused by name") {
    CHECK_NOTHROW(require_features(""));
    CHECK_NOTHROW(require_features("q8,vision_tower"));
    CHECK_THROWS_WITH(require_features("q8,m_rope,q"), doctest::Contains("('m_rope', 'q')"));
}

}  // namespace vknn::test
