/// The BLEU and chrF of a model on a validation set, as `heddle translate` and then `heddle bleu` give them
/// for references in NFC.
#pragma once

#include "io/data/dataset_files.hpp"
#include "io/scoring/tokenizer_names.hpp"
#include "model/inference/model.hpp"

namespace heddle {

struct Evaluation {
  std::vector<std::string> translations;
  double bleu = 0;
  double chrf = 0;
};

/// Both sides are compared in NFC, the only form that a model learns to write.
/// All ranks call it together with the same text, and all get the same result. It leaves the weights as they
/// are, and frees its activations and KV cache before it returns.
Evaluation evaluate(Model model, std::span<const TextPair> text, const TranslateSettings& settings,
                    Tokenizer tokenizer = Tokenizer::v13a);

}  // namespace heddle
