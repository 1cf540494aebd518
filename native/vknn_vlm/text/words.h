// The pre-tokenizer of a byte-level BPE: cuts text into the words within which tokens merge.
#pragma once

#include <cstdint>
#include <vector>

#include "text/unicode.h"

namespace vknn {

// The regular expressions that we match by hand. Llama 3's is Qwen's, with up to three digits.
enum class WordPattern : uint8_t { gpt2, qwen, llama3 };

// With `digits_apart`, each digit is a word, and the pattern sees only what lies between them.
std::vector<TextView> words_of(TextView text, WordPattern pattern, bool digits_apart,
                               const Unicode& unicode);

}  // namespace vknn
