// Guesses an answer's next tokens for speculative decoding, with no second model.
#pragma once

#include <array>
#include <vector>

#include "engine/alignment.h"
#include "engine/tokens.h"

namespace vknn {

// It copies from two sources: the client's prediction of the answer, and the prompt with the answer
// so far. Every token shows whether each source's guess was right, drafted or not, so the hit rates
// are learnt at no cost, and a draft is only as long as they make worthwhile.
class Drafter {
public:
    Drafter(const Tokens& prompt, std::vector<int> prediction);

    void add(int token);  // the answer's next

    // At most `limit` tokens, for a pass in which so many other sequences decode too.
    std::vector<int> draft(int limit, int neighbours) const;

private:
    // A guess follows 0 to 5 or more wrong ones, or a run of one of 7 lengths.
    static constexpr int kMissKinds = 6;
    static constexpr int kRunKinds = 7;
    using RunPriors = std::array<float, kRunKinds>;

    class Source {
    public:
        Source(std::vector<int> text, const RunPriors& priors);

        void add(int token);

        // That `alignment.ahead(offset)` is right, if those before it are.
        float chance(int offset) const;

        Alignment alignment;

    private:
        int kind(int offset) const;

        std::array<float, kMissKinds + kRunKinds> hits_ = {}, tries_ = {};
        int misses_ = 0;  // in a row
    };

    Source prediction_;
    Source context_;
};

}  // namespace vknn
