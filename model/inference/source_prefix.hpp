/// Puts the task prefix that the model was trained with before each source that lacks it.
#pragma once

#include "model/inference/model_view.hpp"

namespace heddle {

/// What all the models were trained on. Those without a record are ignored.
std::optional<TrainingDataStats> common_training_record(std::span<const ModelView> models);

class TaskPrefix {
 public:
  struct Source {
    std::vector<int32_t> prefix;
    std::string text;             ///< the rest of the line
    std::vector<int32_t> tokens;  ///< of both, without special tokens
  };

  /// Refuses a `chosen` prefix that the models are known not to have learned, unless it is empty.
  TaskPrefix(std::span<const ModelView> models, const std::optional<std::string>& chosen)
      : TaskPrefix(models.front().vocabulary, common_training_record(models), chosen) {}
  TaskPrefix(Vocabulary vocabulary, const std::optional<TrainingDataStats>& trained_on,
             const std::optional<std::string>& chosen);

  /// A line that begins with a prefix keeps that one. Refuses a line, by its `number`, that has none if
  /// the models know several.
  Source apply(std::string_view line, int64_t number) const;

 private:
  std::string normalized(std::string_view text) const;
  /// `whole` is the prefix and the text in one, which is how an imported tokenizer reads them.
  Source source_of(const std::string& prefix, std::string text, std::string_view whole) const;

  Vocabulary vocabulary_;
  std::vector<std::string> known_;      ///< each before any that it begins with; none is empty
  std::optional<std::string> default_;  ///< for a line that has none
};

}  // namespace heddle
