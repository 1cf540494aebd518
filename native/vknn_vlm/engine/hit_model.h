// Learns, within one answer, how likely a token that is copied from a text is to be right.
#pragma once

#include <array>
#include <unordered_map>

namespace vknn {

struct Guess {
    int token;
    int before;  // the token before it in the text
    int run;     // how many tokens have just matched the text
    int misses;  // or else, how many have not
};

// Online logistic regression. Each of the two tokens has a weight, so it learns, for example, that
// the number in a location's tag is seldom right, and the rest of the tag always.
class HitModel {
public:
    static constexpr int kRunKinds = 7;
    using Priors = std::array<float, kRunKinds>;  // after runs of 1, 2, 3, 4, 6, 9 and 16

    explicit HitModel(const Priors& priors);

    float chance(const Guess& guess) const;
    void learn(const Guess& guess, bool was_right);

private:
    static constexpr int kMissKinds = 3;

    static int kind_of(const Guess& guess);

    std::array<float, kMissKinds + kRunKinds> by_kind_ = {};
    std::unordered_map<int, float> by_token_, by_before_;
};

}  // namespace vknn
