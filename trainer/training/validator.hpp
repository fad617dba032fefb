/// Scores a model in training on the validation sets, and keeps its translations in the run.
#pragma once

#include "io/data/mixture.hpp"
#include "io/runs/run_folder.hpp"
#include "trainer/training/trainer.hpp"

namespace heddle {

class Validator {
 public:
  /// Reads the sets. The arguments must outlive it.
  Validator(const Mixture& data, const RunSettings& settings, const RunFolder& folder)
      : vocabulary_(data.vocabulary()), settings_(settings), folder_(folder), sets_(data.validation_sets()) {}

  /// All ranks call it together, and all get the same scores.
  std::vector<ValidationScores> validate(Trainer& trainer) const;

  /// A guess, for as long as none has been timed, at how many steps take as long as a validation.
  double cost_in_steps() const;

 private:
  const Vocabulary& vocabulary_;
  const RunSettings& settings_;
  const RunFolder& folder_;
  std::vector<ValidationSet> sets_;
};

/// Of the first validation set's text.
std::string validation_fingerprint(const Mixture& data);

}  // namespace heddle
