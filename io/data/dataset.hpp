/// A folder that `heddle prepare` wrote. Whatever is wrong with it is an InputError that names the file.
#pragma once

#include "io/data/epoch_shuffle.hpp"
#include "io/data/shard_reader.hpp"
#include "io/text/vocabulary.hpp"

namespace heddle {

class Dataset {
 public:
  /// Reads the index and the vocabulary, and sees that the shards are there, but reads no tokens.
  explicit Dataset(fs::path folder);

  /// Whether the folder is meant as a dataset, whole or not.
  static bool is_at(const fs::path& folder);

  const fs::path& folder() const { return folder_; }
  /// Whether it is text in one language.
  bool is_text() const { return index_.is_text; }
  /// Whether it is sources and their targets.
  bool is_parallel() const { return !is_text() && labels().empty(); }
  /// Of labelled texts, as they were typed, in the order of the classes' numbers.
  const std::vector<std::string>& labels() const { return index_.labels; }
  /// Whether any label is that of a pair of texts.
  bool has_second_texts() const { return index_.has_second_texts; }
  /// The words that were put before each source. Empty if the index records none.
  const std::string& prefix() const { return index_.prefix; }
  const Vocabulary& vocabulary() const { return vocabulary_; }
  /// Hashes the training pairs' ids in order and any labels, and nothing else.
  const std::string& fingerprint() const { return index_.fingerprint; }
  const Totals& training_totals() const { return index_.training.totals; }
  /// Of training and all validation sets.
  Totals all_totals() const;

  /// The training pairs, each checked as it is fetched. The first rank also checks a small dataset whole, at
  /// once.
  DataSource data_source(int64_t files_kept_open, const DataReaders& readers = {}) const;
  int64_t training_bytes() const;

  /// The main set first, if there is any.
  std::vector<std::string> validation_names() const;
  const Totals& validation_totals(const std::string& name = main_validation) const;
  /// Empty if none was given. No pair is filtered out, so a side may be EOS alone, or very long.
  Corpus validation(const std::string& name = main_validation) const;
  /// The validation pairs as they were typed.
  std::vector<TextPair> validation_text(const std::string& name = main_validation) const;

  /// Checks every file's checksum.
  void verify() const;

 private:
  const Split& validation_split(const std::string& name) const;

  fs::path folder_;
  DatasetIndex index_;
  Vocabulary vocabulary_;
  mutable bool is_verified_ = false;
};

}  // namespace heddle
