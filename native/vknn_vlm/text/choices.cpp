#include "text/choices.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/parse.h"

namespace vknn {
namespace {

constexpr size_t kMaxChoices = 1000;
constexpr size_t kMaxLength = 500;
constexpr size_t kLetters = 26;

void check(const std::vector<Text>& names, const Unicode& unicode) {
    if (names.size() < 2 || names.size() > kMaxChoices) {
        throw Error(Fault::request, "give from 2 to ", kMaxChoices, " choices, as in yes,no, not ",
                    names.size());
    }
    std::set<TextView> seen;
    for (const Text& name : names) {
        if (unicode.stripped(name).empty())
            throw Error(Fault::request, "a choice is empty; leave it out");
        if (name.size() > kMaxLength)
            throw Error(Fault::request, "a choice has over ", kMaxLength,
                        " characters; shorten it");
        if (!seen.insert(name).second) {
            throw Error(Fault::request, "the choice ", excerpt(to_utf8(name)),
                        " is given twice; leave one out");
        }
    }
}

Text letter(size_t index) { return {static_cast<char32_t>('A' + index)}; }

Text listed(const Text& question, const std::vector<Text>& names, const Unicode& unicode) {
    if (names.size() == 2) {
        return question + U"\n" + unicode.upper(names[0][0]) + names[0].substr(1) + U" or " +
               names[1] + U"?";
    }
    Text listing;
    for (const Text& name : names) listing += (listing.empty() ? U"Choices: " : U", ") + name;
    return listing + U"\n" + question;
}

Text instructing(const Text& question, const std::vector<Text>& names) {
    if (names.size() == 2)
        return question + U" Please answer " + names[0] + U" or " + names[1] + U".";
    Text text = U"Question: " + question + U"\nChoices:\n";
    for (size_t i = 0; i < names.size(); ++i) text += letter(i) + U". " + names[i] + U"\n";
    return text + U"Answer with the letter.";
}

// Each with its number of changes.
std::vector<std::pair<Text, int>> spellings_of(const Text& name, const Unicode& unicode) {
    const Text lower = unicode.lower(name);
    const Text rest = lower.substr(unicode.lower(name.substr(0, 1)).size());
    std::vector<std::pair<Text, int>> spellings;
    for (const Text& cased :
         {name, lower, unicode.upper(name[0]) + name.substr(1), unicode.title(name[0]) + rest}) {
        const int changes = cased == name ? 0 : 1;
        for (const Text& spelling : {cased, U" " + cased}) {
            spellings.emplace_back(spelling, changes);
            spellings.emplace_back(spelling + U".", changes + 1);
        }
    }
    return spellings;
}

double log_add(double a, double b) {
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

}  // namespace

Choices::Choices(const std::vector<Text>& names, const Text& question, bool follows_instructions,
                 const Tokenizer& tokenizer, const Unicode& unicode,
                 const std::vector<int>& end_tokens)
    : sorted_(names.size()) {
    check(names, unicode);
    std::iota(sorted_.begin(), sorted_.end(), 0);
    std::sort(sorted_.begin(), sorted_.end(),
              [&](size_t a, size_t b) { return names[a] < names[b]; });
    std::vector<Text> ascending;
    for (const size_t index : sorted_) ascending.push_back(names[index]);
    const std::vector<Text> descending(ascending.rbegin(), ascending.rend());  // yes before no

    if (follows_instructions && names.size() <= kLetters) {
        wordings_ = {instructing(question, descending), instructing(question, ascending)};
        is_lettered_ = names.size() > 2;
    } else {
        wordings_ = {listed(question, descending, unicode)};
    }
    is_lettered_ ? add_letters(tokenizer, end_tokens)
                 : add_spellings(ascending, tokenizer, unicode, end_tokens);
}

void Choices::add_answer(std::vector<int> ids, size_t label) {
    answers_.push_back(std::move(ids));
    labels_.push_back(label);
}

void Choices::add_letters(const Tokenizer& tokenizer, const std::vector<int>& end_tokens) {
    for (size_t label = 0; label < sorted_.size(); ++label) {
        std::set<std::vector<int>> answers;
        for (const Text start : {U"", U" ", U" Answer: "}) {
            answers.insert(tokenizer.encode(start + letter(label) + U"."));
            for (const int end : end_tokens)
                answers.insert(tokenizer.encode(start + letter(label) + special(end)));
        }
        for (const std::vector<int>& ids : answers) add_answer(ids, label);
    }
}

// A spelling counts for the choice that needs the fewest changes to reach it, if that is only one.
void Choices::add_spellings(const std::vector<Text>& names, const Tokenizer& tokenizer,
                            const Unicode& unicode, const std::vector<int>& end_tokens) {
    std::map<std::vector<int>, std::map<size_t, int>> claims;
    for (size_t label = 0; label < names.size(); ++label) {
        for (const auto& [spelling, changes] : spellings_of(names[label], unicode))
            claims[tokenizer.encode(spelling)].emplace(label, changes);
    }
    for (const auto& [ids, claimants] : claims) {
        std::multimap<int, size_t> by_changes;
        for (const auto& [label, changes] : claimants) by_changes.emplace(changes, label);
        const auto [fewest, label] = *by_changes.begin();
        if (ids.empty() || by_changes.count(fewest) > 1) continue;
        for (const int end : end_tokens) {
            add_answer(ids, label);
            answers_.back().push_back(end);
        }
    }
    for (size_t label = 0; label < names.size(); ++label) {
        if (std::find(labels_.begin(), labels_.end(), label) == labels_.end()) {
            throw Error(Fault::request, "this model cannot tell ", excerpt(to_utf8(names[label])),
                        " from another choice; reword it");
        }
    }
}

std::optional<double> Choices::margin() const {
    return sorted_.size() > kLetters ? std::optional(std::log(1000.0)) : std::nullopt;
}

// The geometric mean over the wordings.
std::vector<double> Choices::shares(const std::vector<std::vector<double>>& scores) const {
    const size_t count = sorted_.size();
    std::vector<double> means(count);
    for (size_t wording = 0; wording < scores.size(); ++wording) {
        std::vector<double> totals(count, -INFINITY);
        for (size_t i = 0; i < labels_.size(); ++i)
            totals[labels_[i]] = log_add(totals[labels_[i]], scores[wording][i]);
        for (size_t label = 0; label < count; ++label) {
            const size_t place = is_lettered_ && wording == 0 ? count - 1 - label : label;
            means[sorted_[place]] += totals[label] / static_cast<double>(scores.size());
        }
    }
    const double total = std::accumulate(means.begin() + 1, means.end(), means[0], log_add);
    for (double& mean : means) mean = std::exp(mean - total);
    return means;
}

size_t Choices::likeliest(const std::vector<double>& shares) const {
    return *std::max_element(sorted_.begin(), sorted_.end(),
                             [&](size_t a, size_t b) { return shares[a] < shares[b]; });
}

}  // namespace vknn
