/// Tokenises pairs of lines.
#pragma once

#include "io/data/input_pair.hpp"

namespace heddle {

/// Every side ends in EOS.
Corpus encode(std::span<const TextPair> text, const Vocabulary& vocabulary);

/// The same for a text of any size, a block at a time on all threads. `take` gets the pairs in order, on the
/// calling thread, and each lasts for that call. Those that are dropped have no ids.
void encode_pairs(const PairSource& text, const Vocabulary& vocabulary,
                  const std::function<void(InputPair&, Pair)>& take);

}  // namespace heddle
