#include "text/unicode.h"

#include <algorithm>
#include <map>

namespace vknn {

Unicode::Unicode(const ModelFile& file)
    : classes_(file, "text.classes"),
      combining_(file, "text.combining"),
      compositions_(file, "text.compositions"),
      decompositions_(file, "text.decompositions"),
      lower_(file, "text.lower"),
      upper_(file, "text.upper"),
      title_(file, "text.title") {}

int Unicode::classes_of(char32_t character) const {
    const auto* range = classes_.first_not(
        [&](const auto& each) { return static_cast<char32_t>(each[0]) < character; });
    return range ? (*range)[1] : kOther;
}

TextView Unicode::stripped(TextView text, bool left, bool right) const {
    const auto goes = [&](char32_t character) { return (classes_of(character) & kStripped) != 0; };
    while (left && !text.empty() && goes(text.front())) text.remove_prefix(1);
    while (right && !text.empty() && goes(text.back())) text.remove_suffix(1);
    return text;
}

Text Unicode::mapped(const Mapping& mapping, char32_t character) {
    const auto* row = mapping.find(character);
    if (!row) return {character};
    return {row->begin() + 1, std::find(row->begin() + 2, row->end(), 0)};
}

Text Unicode::lower(TextView text) const {
    const auto is_letter = [&](size_t i) {
        return i < text.size() && (classes_of(text[i]) & kLetter);
    };
    Text result;
    for (size_t i = 0; i < text.size(); ++i) {
        const bool is_final_sigma = text[i] == U'\u03A3' && is_letter(i - 1) && !is_letter(i + 1);
        result += is_final_sigma ? U"\u03C2" : mapped(lower_, text[i]);
    }
    return result;
}

int Unicode::combining_class(char32_t character) const {
    const auto* row = combining_.find(character);
    return row ? (*row)[1] : 0;
}

// 0 if there is none. Hangul's syllables follow from their letters by arithmetic.
char32_t Unicode::composite(char32_t first, char32_t second) const {
    constexpr char32_t kLeads = 19;
    constexpr char32_t kVowels = 21;
    constexpr char32_t kTails = 28;  // the first stands for none
    const char32_t lead = first - 0x1100;
    const char32_t syllable = first - 0xAC00;
    const char32_t vowel = second - 0x1161;
    const char32_t tail = second - 0x11A7;
    if (lead < kLeads && vowel < kVowels) return 0xAC00 + (lead * kVowels + vowel) * kTails;
    const bool is_open = syllable < kLeads * kVowels * kTails && syllable % kTails == 0;
    if (is_open && tail > 0 && tail < kTails) return first + tail;
    const auto* row = compositions_.find(first, second);
    return row ? (*row)[2] : 0;
}

// Unicode's annex 15: decompose, put the marks in order, and compose what nothing blocks.
Text Unicode::nfc(TextView text) const {
    Text parts;
    for (const char32_t character : text) parts += mapped(decompositions_, character);
    const auto is_starter = [&](char32_t each) { return combining_class(each) == 0; };
    for (auto marks = parts.begin(); marks != parts.end();) {
        marks = std::find_if_not(marks, parts.end(), is_starter);
        const auto end = std::find_if(marks, parts.end(), is_starter);
        std::multimap<int, char32_t> ordered;  // marks of one class keep their order
        std::for_each(marks, end,
                      [&](char32_t mark) { ordered.emplace(combining_class(mark), mark); });
        for (const auto& [_, mark] : ordered) *marks++ = mark;
    }

    Text result;
    size_t starter = Text::npos;
    for (const char32_t next : parts) {
        const bool is_free =
            starter != Text::npos && (starter + 1 == result.size() ||
                                      combining_class(result.back()) < combining_class(next));
        if (const char32_t both = is_free ? composite(result[starter], next) : 0) {
            result[starter] = both;
            continue;
        }
        if (is_starter(next)) starter = result.size();
        result += next;
    }
    return result;
}

}  // namespace vknn
