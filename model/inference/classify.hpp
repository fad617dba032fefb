/// What a classifier makes of texts, for `heddle classify` and for validation.
#pragma once

#include "io/data/example_builder.hpp"
#include "model/inference/model_runner.hpp"

namespace heddle {

struct Classification {
  std::vector<std::pair<int32_t, double>> best;  ///< classes and their probabilities, the likeliest first
  double nll = 0;                                ///< of the example's own class
};

ExampleBuilder classifier_builder(const ModelConfig& config, const Vocabulary& vocabulary);

/// The example for a text and perhaps a second, of class 0. It is truncated to the `context`.
struct TextToClassify {
  TextToClassify(const TextPair& texts, const ModelView& model, int64_t context);

  Example example;
  bool is_truncated;
};

/// The `count` likeliest classes of each example. A model with one output gives its sigmoid, as in
/// transformers. All ranks call it together, and all get every result.
std::vector<Classification> classify(ModelRunner& runner, const Corpus& examples, int64_t count,
                                     int64_t batch_tokens);

}  // namespace heddle
