// What the host's tokenizer and its Python know about characters, as conversion has recorded it.
#pragma once

#include <cstdint>

#include "text/table.h"
#include "text/utf8.h"

namespace vknn {

class Unicode {
public:
    // The first three exclude each other. vlmhost/convert/standalone/unicode.py has the same bits.
    enum Class : uint8_t {
        kOther = 0,
        kLetter = 1,
        kNumber = 2,
        kSpace = 4,
        kDigit = 8,     // for a tokenizer that splits digits first
        kStripped = 16  // by Python's strip()
    };

    explicit Unicode(const ModelFile& file);

    int classes_of(char32_t character) const;
    TextView stripped(TextView text, bool left = true, bool right = true) const;

    Text nfc(TextView text) const;

    Text lower(TextView text) const;
    Text upper(char32_t character) const { return mapped(upper_, character); }
    Text title(char32_t character) const { return mapped(title_, character); }

private:
    using Mapping = Table<5>;  // a character, and up to four that replace it

    static Text mapped(const Mapping& mapping, char32_t character);
    int combining_class(char32_t character) const;
    char32_t composite(char32_t first, char32_t second) const;

    Table<2> classes_;  // the last character of each range, and its classes
    Table<2> combining_;
    Table<3> compositions_;
    Mapping decompositions_, lower_, upper_, title_;
};

}  // namespace vknn
