/// The BLEU and chrF of a model on a validation set, as `heddle translate` and then `heddle bleu` give them.
#pragma once

#include "io/data/dataset_files.hpp"
#include "trainer/decoding/translator.hpp"

namespace heddle {

struct Evaluation {
  std::vector<std::string> translations;
  double bleu = 0;
  double chrf = 0;
};

/// All ranks call it together with the same text, and all get the same result. It leaves the weights as they
/// are, and frees its activations and cache before it returns.
Evaluation evaluate(const ModelView& model, std::span<const TextPair> text, Translator::Settings settings);

}  // namespace heddle
