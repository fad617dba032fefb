/// Turns parallel text, text in one language, or labelled texts into a dataset, holding one shard of it at a
/// time.
#pragma once

#include <optional>

#include "io/data/cleaning.hpp"

namespace heddle {

struct Preparation {
  std::optional<Vocabulary> vocabulary;  ///< if there is none, one is learned
  int32_t vocabulary_size = 0;           ///< of the one to learn
  int64_t vocabulary_sample = 400'000;   ///< the most training pairs to learn it from
  std::vector<std::string> reserved_tags;
  Cleaning cleaning;
  std::string prefix;      ///< words to go before each source
  int64_t context = 512;   ///< the most tokens in a part of a document, with its special ones
  int64_t hold_out = 0;    ///< training pairs to make the validation set of, if there is no other
  double max_unknown = 5;  ///< the percentage of a side's training tokens that may be the unknown one
  int64_t shard_pairs = 100'000;
  bool replace = false;              ///< a different dataset at the destination
  std::optional<int64_t> positions;  ///< the most tokens that the vocabulary's model reads of a pair's side
  bool for_decoder = false;          ///< that model is a decoder, which reads both sides as one text
};

/// Reads each text once. `validation` is by name, the first set's being `main_validation`. After a failure,
/// `out` is as it was. A note counts the pairs that are dropped.
void prepare_dataset(const TextFiles& training, const std::map<std::string, TextFiles>& validation,
                     const Preparation& preparation, const fs::path& out);

}  // namespace heddle
