// BPE, over bytes or in SentencePiece's way, with the ids that the host's tokenizer gives.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "text/unicode.h"
#include "text/words.h"

namespace vknn {

class Tokenizer {
public:
    Tokenizer(const ModelFile& file, const Unicode& unicode);

    // Of a whole prompt, or a whole answer. See kFirstSpecial.
    std::vector<int> encode(TextView text) const;

    // The bytes that a token adds to an answer. An id without a token has none.
    std::string_view spelling(int id) const;
    bool is_special(int id) const;

private:
    // Where SentencePiece puts a space before a text: nowhere, at the very start or after any
    // added token unless there is one, or after any added token even so.
    enum class Prefix : uint8_t { never, first, missing, always };

    void encode_plain(TextView text, bool is_first, std::vector<int>& ids) const;
    void encode_pieces(Text text, bool is_first, std::vector<int>& ids) const;
    void encode_word(std::string_view bytes, std::vector<int>& ids) const;
    void add_bytes(std::string_view bytes, std::vector<int>& symbols) const;
    void merge(std::vector<int> symbols, std::vector<int>& ids) const;

    const Unicode& unicode_;
    std::string_view spellings_;
    Table<3> tokens_;      // by id: where its spelling begins and ends, and whether it is special
    Table<4> merges_;      // two ids, their rank, and the id that they make
    Table<1> bytes_;       // each byte's id, or -1
    Table<2> characters_;  // SentencePiece's ids of single characters
    Table<1> words_;       // ids in the order of their spellings, if a whole word beats the merges
    std::vector<std::pair<Text, int>> added_;  // tokens that any text may name, longest first
    bool composes_;
    bool has_digits_apart_;
    std::optional<WordPattern> pattern_;  // none for SentencePiece
    Prefix prefix_;
};

}  // namespace vknn
