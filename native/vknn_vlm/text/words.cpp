#include "text/words.h"

#include <algorithm>

namespace vknn {
namespace {

bool is_newline(char32_t character) { return character == '\r' || character == '\n'; }

// Each method gives the length of what it matches at the start of the text.
class Matcher {
public:
    Matcher(TextView text, const Unicode& unicode) : text_(text), unicode_(unicode) {}

    // 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
    size_t gpt2() const {
        if (const size_t size = contraction(/*any_case=*/false)) return size;
        const size_t first = text_[0] == ' ' && text_.size() > 1 ? 1 : 0;
        return kind(first) == Unicode::kSpace ? spaces() : run(first, kind(first));
    }

    // (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,DIGITS}|
    //  ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+
    size_t qwen(size_t digits) const {
        if (const size_t size = contraction(/*any_case=*/true)) return size;
        if (kind(0) == Unicode::kNumber) {
            return Matcher(text_.substr(0, digits), unicode_).run(0, Unicode::kNumber);
        }
        if (kind(0) == Unicode::kLetter || (kind(1) == Unicode::kLetter && !is_newline(text_[0])))
            return run(1, Unicode::kLetter);
        if (kind(0) == Unicode::kOther || (text_[0] == ' ' && kind(1) == Unicode::kOther)) {
            size_t end = run(1, Unicode::kOther);
            while (end < text_.size() && is_newline(text_[end])) ++end;
            return end;
        }
        const size_t newline = text_.substr(0, run(0, Unicode::kSpace)).find_last_of(U"\r\n");
        return newline == TextView::npos ? spaces() : newline + 1;
    }

private:
    static constexpr int kEnd = -1;

    int kind(size_t at) const {
        constexpr int kKinds = Unicode::kLetter | Unicode::kNumber | Unicode::kSpace;
        return at < text_.size() ? unicode_.classes_of(text_[at]) & kKinds : kEnd;
    }

    size_t run(size_t from, int of_kind) const {
        while (kind(from) == of_kind) ++from;
        return from;
    }

    // The last one is left for a word that follows.
    size_t spaces() const {
        const size_t end = run(1, Unicode::kSpace);
        return end > 1 && end < text_.size() ? end - 1 : end;
    }

    size_t contraction(bool any_case) const {
        if (text_[0] != '\'') return 0;
        Text after(text_.substr(1, 2));
        for (char32_t& each : after) {
            if (any_case && each >= 'A' && each <= 'Z') each += 'a' - 'A';
            if (any_case && each == U'\u017F') each = 's';  // the long s
        }
        for (const TextView ending : {U"s", U"t", U"re", U"ve", U"m", U"ll", U"d"}) {
            if (TextView(after).substr(0, ending.size()) == ending) return 1 + ending.size();
        }
        return 0;
    }

    TextView text_;
    const Unicode& unicode_;
};

}  // namespace

std::vector<TextView> words_of(TextView text, WordPattern pattern, bool digits_apart,
                               const Unicode& unicode) {
    const auto is_apart = [&](char32_t character) {
        return digits_apart && (unicode.classes_of(character) & Unicode::kDigit) != 0;
    };
    std::vector<TextView> words;
    while (!text.empty()) {
        const size_t digit = std::find_if(text.begin(), text.end(), is_apart) - text.begin();
        TextView part = text.substr(0, std::max<size_t>(digit, 1));
        text.remove_prefix(part.size());
        while (!part.empty()) {
            const Matcher match(part, unicode);
            const size_t size = pattern == WordPattern::gpt2
                                    ? match.gpt2()
                                    : match.qwen(pattern == WordPattern::llama3 ? 3 : 1);
            words.push_back(part.substr(0, size));
            part.remove_prefix(size);
        }
    }
    return words;
}

}  // namespace vknn
