/// The classes of labelled texts, and the tokens that a classifier reads.
#pragma once

#include "io/data/input_pair.hpp"

namespace heddle {

/// The labels of the pairs that are kept, sorted by their bytes or, if all are numbers, by value. Refuses a
/// single class, and labels that are hardly classes. `origin` names the rows.
std::vector<std::string> labels_of(const PairSource& pairs, const std::string& origin);

struct ClassifierInput {
  std::vector<int32_t> ids;
  bool is_truncated = false;
};

/// A text and perhaps a second, among their special tokens. To fit into `most` tokens the longer loses its
/// end first, as with transformers' `truncation=True`.
ClassifierInput join_texts(std::span<const int32_t> first, std::span<const int32_t> second,
                           const Vocabulary& vocabulary, int64_t most);

}  // namespace heddle
