/// Splits a line into sources that the model can translate whole.
#pragma once

#include <set>

#include "model/inference/source_prefix.hpp"

namespace heddle {

struct SourceParts {
  /// Each has the prefix, the line's tags and the special tokens. A blank line has none.
  std::vector<std::vector<int32_t>> sources;
  bool cuts_a_sentence = false;
};

class SourceSplitter {
 public:
  /// No part has more than `max_length` tokens, or more than the models have positions for.
  SourceSplitter(std::span<const ModelView> models, int64_t max_length, bool splits_sentences);

  /// A line that is longer than nearly all training sources gives a part for each sentence. One that is still
  /// too long is cut evenly, between words where it has any.
  SourceParts split(const TaskPrefix::Source& line) const;

 private:
  size_t end_of_tags(std::string_view text) const;

  Vocabulary vocabulary_;
  int64_t max_length_;
  int64_t positions_;
  int64_t usual_source_;
  bool splits_sentences_;
  std::set<std::string> tags_;  ///< reserved, or seen in training
};

}  // namespace heddle
