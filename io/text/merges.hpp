/// The merges of a BPE vocabulary, which a SentencePiece file holds only as its pieces' scores.
#pragma once

#include <optional>

#include "io/text/vocabulary.hpp"

namespace heddle {

/// The two pieces that encoding merges last to make another.
struct Parents {
  std::int32_t left;
  std::int32_t right;
};

/// For each id. Characters have none, nor do byte, control and user-defined pieces. Refuses a vocabulary that
/// is not BPE.
std::vector<std::optional<Parents>> parents_of_pieces(const Vocabulary& vocabulary);

}  // namespace heddle
