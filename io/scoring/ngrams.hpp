/// What BLEU and chrF share: a corpus of lines, and counts of n-grams.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

using Lines = std::vector<std::string>;

/// Throws unless there is at least one reference, and each has a line for every hypothesis.
void check_aligned(const Lines& hypotheses, std::span<const Lines> references);

/// How often each n-gram occurs. The keys point into the symbols.
using Ngrams = std::unordered_map<std::u32string_view, int64_t>;

Ngrams ngrams_of(std::u32string_view symbols, int64_t n);

/// The n-grams that are in both, each as often as it is in the one that has fewer.
int64_t count_shared(const Ngrams& left, const Ngrams& right);

}  // namespace heddle
