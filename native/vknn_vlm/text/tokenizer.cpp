#include "text/tokenizer.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>

namespace vknn {
namespace {

constexpr char32_t kSpaceMark = U'\u2581';

}  // namespace

Tokenizer::Tokenizer(const ModelFile& file, const Unicode& unicode)
    : unicode_(unicode),
      spellings_(file.bytes("text.spellings")),
      tokens_(file, "text.tokens"),
      merges_(file, "text.merges"),
      bytes_(file, "text.bytes"),
      characters_(file, "text.characters"),
      words_(file, "text.words"),
      composes_(file.integer_or_zero("text.nfc", 1) != 0),
      has_digits_apart_(file.integer_or_zero("text.digits_apart", 1) != 0),
      prefix_(static_cast<Prefix>(
          file.choice("text.space_prefix", {"never", "first", "missing", "always"}))) {
    if (file.has_value("text.pattern"))
        pattern_ =
            static_cast<WordPattern>(file.choice("text.pattern", {"gpt2", "qwen", "llama3"}));
    for (const auto& [id] : Table<1>(file, "text.added")) {
        const std::optional<Text> content = from_utf8(spelling(id));
        if (content && !content->empty()) added_.emplace_back(*content, id);
    }
}

std::string_view Tokenizer::spelling(int id) const {
    const auto* token = tokens_.at(id);
    if (!token) return {};
    const size_t end = std::min<size_t>((*token)[1], spellings_.size());
    return spellings_.substr(0, end).substr(std::min<size_t>((*token)[0], end));
}

bool Tokenizer::is_special(int id) const {
    const auto* token = tokens_.at(id);
    return token && (*token)[2] != 0;
}

std::vector<int> Tokenizer::encode(TextView text) const {
    std::vector<int> ids;
    size_t begin = 0;
    for (size_t at = 0; at < text.size();) {
        const auto added = std::find_if(added_.begin(), added_.end(), [&](const auto& token) {
            return text.substr(at, token.first.size()) == token.first;
        });
        if (added == added_.end() && text[at] < kFirstSpecial) {
            ++at;
            continue;
        }
        encode_plain(text.substr(begin, at - begin), begin == 0, ids);
        const bool is_added = added != added_.end();
        ids.push_back(is_added ? added->second : static_cast<int>(text[at] - kFirstSpecial));
        begin = at += is_added ? added->first.size() : 1;
    }
    encode_plain(text.substr(begin), begin == 0, ids);
    return ids;
}

void Tokenizer::encode_plain(TextView text, bool is_first, std::vector<int>& ids) const {
    if (text.empty()) return;
    const Text normal = composes_ ? unicode_.nfc(text) : Text(text);
    if (!pattern_) return encode_pieces(normal, is_first, ids);
    for (const TextView word : words_of(normal, *pattern_, has_digits_apart_, unicode_))
        encode_word(to_utf8(word), ids);
}

void Tokenizer::encode_pieces(Text text, bool is_first, std::vector<int>& ids) const {
    std::replace(text.begin(), text.end(), U' ', kSpaceMark);
    const bool wants_space = prefix_ == Prefix::missing || (prefix_ == Prefix::first && is_first);
    if (prefix_ == Prefix::always || (wants_space && text[0] != kSpaceMark))
        text.insert(0, 1, kSpaceMark);
    std::vector<int> symbols;
    for (const char32_t character : text) {
        const auto* known = characters_.find(character);
        known ? symbols.push_back((*known)[1]) : add_bytes(to_utf8({&character, 1}), symbols);
    }
    merge(std::move(symbols), ids);
}

void Tokenizer::encode_word(std::string_view bytes, std::vector<int>& ids) const {
    const auto* whole = words_.first_not([&](const auto& row) { return spelling(row[0]) < bytes; });
    if (whole && spelling((*whole)[0]) == bytes) return ids.push_back((*whole)[0]);
    std::vector<int> symbols;
    add_bytes(bytes, symbols);
    merge(std::move(symbols), ids);
}

// SmolLM2's vocabulary lacks some control bytes, and its tokenizer drops them.
void Tokenizer::add_bytes(std::string_view bytes, std::vector<int>& symbols) const {
    for (const char byte : bytes) {
        const auto* row = bytes_.at(static_cast<uint8_t>(byte));
        if (row && (*row)[0] >= 0) symbols.push_back((*row)[0]);
    }
}

// The pair of the lowest rank merges first, and of equal ones the leftmost. SentencePiece's word is
// the whole text, so the symbols are a linked list, and the pairs a heap.
void Tokenizer::merge(std::vector<int> symbols, std::vector<int>& ids) const {
    constexpr size_t kNone = SIZE_MAX;
    using Pair = std::tuple<int, size_t>;  // its rank, and its left symbol
    const size_t count = symbols.size();
    std::vector<size_t> previous(count);
    std::vector<size_t> next(count);  // kNone once it has merged into its neighbour
    for (size_t i = 0; i < count; ++i) {
        previous[i] = i - 1;
        next[i] = i + 1;
    }
    const auto merge_at = [&](size_t left) {
        const bool is_pair = left < count && next[left] < count;
        return is_pair ? merges_.find(symbols[left], symbols[next[left]]) : nullptr;
    };
    std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
    const auto offer = [&](size_t left) {
        if (const auto* rule = merge_at(left)) pairs.emplace((*rule)[2], left);
    };
    for (size_t i = 0; i < count; ++i) offer(i);
    while (!pairs.empty()) {
        const auto [rank, left] = pairs.top();
        pairs.pop();
        const auto* rule = merge_at(left);
        if (!rule || (*rule)[2] != rank) continue;  // a neighbour has merged since
        symbols[left] = (*rule)[3];
        next[left] = std::exchange(next[next[left]], kNone);
        if (next[left] < count) previous[next[left]] = left;
        offer(previous[left]);
        offer(left);
    }
    for (size_t i = 0; i < count; i = next[i]) ids.push_back(symbols[i]);
}

}  // namespace vknn
