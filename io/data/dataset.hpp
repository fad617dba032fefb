/// A folder that `heddle prepare` wrote. Whatever is wrong with it is an InputError that names the file.
#pragma once

#include "io/data/corpus.hpp"
#include "io/data/dataset_files.hpp"
#include "io/text/vocabulary.hpp"

namespace heddle {

class Dataset {
 public:
  /// Reads the index and the vocabulary, and sees that the shards are there, but reads no tokens.
  explicit Dataset(fs::path folder);

  /// Whether the folder is meant as a dataset, whole or not.
  static bool is_at(const fs::path& folder);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  /// Hashes the training pairs' ids in order, and nothing else.
  const std::string& fingerprint() const { return index_.fingerprint; }
  const Totals& training_totals() const { return index_.training.totals; }
  const Totals& validation_totals() const { return index_.validation.totals; }

  Corpus training() const { return read(index_.training); }
  /// Empty if none was given. No pair is filtered out, so a side may be EOS alone, or very long.
  Corpus validation() const { return read(index_.validation); }
  /// The validation pairs as they were typed.
  std::vector<TextPair> validation_text() const;

  /// Checks every file's checksum.
  void verify() const;

 private:
  Corpus read(const Split& split) const;

  fs::path folder_;
  DatasetIndex index_;
  Vocabulary vocabulary_;
};

}  // namespace heddle
