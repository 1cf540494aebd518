// Guesses an answer's next tokens for speculative decoding, with no second model.
#pragma once

#include <vector>

#include "engine/alignment.h"
#include "engine/hit_model.h"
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
    std::vector<int> draft(int limit, int neighbours, float row_cost) const;

private:
    struct Source {
        Alignment alignment;
        HitModel hits;
        int misses = 0;  // in a row

        void add(int token);
        Guess guess(int offset) const;
        float chance(int offset) const;  // that the guess is right, if those before it are
    };

    Source prediction_;
    Source context_;
};

}  // namespace vknn
