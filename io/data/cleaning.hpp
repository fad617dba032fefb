/// Filters the training pairs, and lists those that are dropped.
#pragma once

#include <set>

#include "io/data/sentence_set.hpp"
#include "io/data/text_files.hpp"

namespace heddle {

struct Cleaning {
  std::set<Drop> causes;     ///< of invalid, copy, duplicate, validation and ratio; the others always hold
  int64_t max_length = 256;  ///< of a side, without special tokens; of a labelled text, with them
  double max_ratio = 3;      ///< of the longer side's tokens to the shorter's, with EOS
  std::vector<std::string> excluded;  ///< files of sources
  /// Whether documents keep their line ends, tabs and indentation. By default they do if they have any.
  std::optional<bool> layout;
};

/// What the model is given, and so what training and validation should not share: the source, and of a
/// labelled pair the second text too.
std::string model_input_of(const InputPair& pair);

/// The text's pairs, marked by the filters that need no tokens. `validation` has all validation inputs.
PairSource cleaned(const TextFiles& text, const Cleaning& cleaning, SentenceSet validation);

/// Drops the pair if its lengths call for that. The `ids` have no special tokens.
void filter_by_length(InputPair& pair, Pair ids, const Vocabulary& vocabulary, const Cleaning& cleaning);

/// Counts the pairs that are dropped, and lists them in a CSV file, if there are any.
class DropList {
 public:
  static constexpr const char* file = "dropped.csv";

  DropList(const fs::path& folder, const TextFiles& text) : path_(folder / file), text_(text) {}

  void add(const InputPair& pair);
  /// Puts the list on the disk.
  void finish();

  int64_t count(Drop cause) const { return counts_.contains(cause) ? counts_.at(cause) : 0; }
  /// Such as "3 with an empty side, 12 repeated".
  std::string summary(const Cleaning& cleaning) const;

 private:
  fs::path path_;
  const TextFiles& text_;
  std::map<Drop, int64_t> counts_;
  std::optional<File> list_;
  std::string unwritten_;
};

}  // namespace heddle
