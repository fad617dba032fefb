/// Scores a model in training on the validation sets, and keeps its translations in the run.
#pragma once

#include "io/data/mixture.hpp"
#include "io/runs/data_overview.hpp"
#include "trainer/step/trainer.hpp"

namespace heddle {

class Validator {
 public:
  /// Reads the sets. The arguments must outlive it.
  Validator(const Mixture& data, const RunSettings& settings, const RunFolder& folder,
            std::optional<TrainingDataStats> trained_on);

  /// All ranks call it together, and all get the same scores.
  std::vector<ValidationScores> validate(Trainer& trainer) const;

  /// A guess, for as long as none has been timed, at how many steps take as long as a validation.
  double cost_in_steps() const;

  /// The training loss's objective if the data mixes pairs and text, so that no set shares it. Else empty.
  const std::string& mixed_objective() const { return mixed_objective_; }

 private:
  const Vocabulary& vocabulary_;
  const RunSettings& settings_;
  const RunFolder& folder_;
  std::vector<ValidationSet> sets_;
  std::optional<TrainingDataStats> trained_on_;
  std::string mixed_objective_;
};

/// Refuses a tokeniser that validation would need and this host lacks.
void check_tokenizer(const RunSettings& settings);

/// What two scores by the run's metric must share to be compared: the first set's text, and how it is
/// translated and scored.
std::string validation_basis(const Mixture& data, const RunSettings& settings);

DataOverview overview_of(const Mixture& data);

}  // namespace heddle
