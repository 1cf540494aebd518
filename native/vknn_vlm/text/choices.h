// Asks for one of some choices, and picks it from the model's scores, as the host does. Its
// choice_wording.py and choice_scorer.py give the reasons.
#pragma once

#include <optional>
#include <vector>

#include "engine/scoring.h"
#include "text/tokenizer.h"

namespace vknn {

class Choices {
public:
    // Throws a request error for bad names. A model that `follows_instructions` is asked twice, in
    // opposite orders.
    Choices(const std::vector<Text>& names, const Text& question, bool follows_instructions,
            const Tokenizer& tokenizer, const Unicode& unicode, const std::vector<int>& end_tokens);

    // The question with its choices, once or twice. A conversation keeps the last.
    const std::vector<Text>& wordings() const { return wordings_; }
    // What to score after each of them.
    const Answers& answers() const { return answers_; }
    std::optional<double> margin() const;

    // Each choice's share, from the log-probabilities of the answers for each wording.
    std::vector<double> shares(const std::vector<std::vector<double>>& scores) const;
    size_t likeliest(const std::vector<double>& shares) const;

private:
    void add_letters(const Tokenizer& tokenizer, const std::vector<int>& end_tokens);
    void add_spellings(const std::vector<Text>& names, const Tokenizer& tokenizer,
                       const Unicode& unicode, const std::vector<int>& end_tokens);
    void add_answer(std::vector<int> ids, size_t label);

    std::vector<size_t> sorted_;  // the names' indices, by their code points
    bool is_lettered_ = false;
    std::vector<Text> wordings_;
    Answers answers_;
    std::vector<size_t> labels_;  // of each answer: a letter, or else a place in `sorted_`
};

}  // namespace vknn
