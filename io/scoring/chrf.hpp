/// chrF over a corpus (Popović, 2015), equal to sacreBLEU's default: character 6-grams, no words, β = 2.
#pragma once

#include "io/scoring/ngrams.hpp"

namespace heddle {

/// From 0 to 100. Each of `references` has a line for every hypothesis.
double corpus_chrf(const Lines& hypotheses, std::span<const Lines> references, bool lowercase = false);

}  // namespace heddle
