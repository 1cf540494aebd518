// Finds the place in a text that an answer is repeating, as the answer grows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace vknn {

// In a text, this stands for any run of tokens.
constexpr int kGap = -1;

// A local alignment in the manner of Smith and Waterman, so the place outlasts a misread word or a
// tag that the text lacks. Each token of the answer costs one pass over the text.
class Alignment {
public:
    // At first the answer is taken to begin where the text does.
    explicit Alignment(std::vector<int> text);

    void advance(int token);
    void extend_text(int token);

    // What the text has `offset` tokens after the best place. Outside it, that is a gap.
    int ahead(int offset) const {
        const size_t index = best_ + offset;
        return index < text_.size() ? text_[index] : kGap;
    }

    // How many of the answer's last tokens stand just so before the best place.
    int run() const { return places_[best_].run; }

private:
    struct Place {
        float score = 0;
        uint8_t run = 0;
    };

    std::vector<int> text_;
    std::vector<Place> places_;  // before each token of the text, and after the last
    size_t best_ = 0;
};

}  // namespace vknn
