/// The classes of labelled texts, and the tokens that a classifier reads.
#pragma once

#include <map>

#include "io/data/input_pair.hpp"

namespace heddle {

/// The labels of the pairs that are kept and of those `held_out` from them, sorted by their bytes in NFC or,
/// if all are numbers, by value. Labels with the same `sentence_hash` look alike, and are one class under its
/// commonest spelling. Refuses a single class, and labels that are hardly classes. `origin` names the rows.
std::vector<std::string> labels_of(const PairSource& pairs, std::span<const InputPair> held_out,
                                   const std::string& origin);

/// The number of each label's class, by the label's `sentence_hash`.
std::map<uint64_t, int32_t> class_numbers(std::span<const std::string> labels);

struct ClassifierInput {
  std::vector<int32_t> ids;
  bool is_truncated = false;
};

/// A text and perhaps a second, among their special tokens. To fit into `most` tokens the longer loses its
/// end first, as with transformers' `truncation=True`. A decoder does not read the EOS, but it may read its
/// start token.
ClassifierInput join_texts(std::span<const int32_t> first, std::span<const int32_t> second,
                           const Vocabulary& vocabulary, int64_t most, bool for_decoder);

}  // namespace heddle
