/// Puts the data's examples into the model's batches, for training and inference alike.
#pragma once

#include "io/data/example_builder.hpp"
#include "model/core/batch.hpp"

namespace heddle {

static_assert(no_label == no_token && start_of_input == no_token);

inline void add_example(Batch& batch, const Pair& example, int64_t sentence) {
  batch.add_pair(example.source, example.target, sentence, example.input);
  if (example.second_text == 0) return;
  const std::span encoded = example.source.empty() ? std::span(batch.target).last(example.target.size())
                                                   : std::span(batch.source).last(example.source.size());
  for (Token& token : encoded) token.type = token.position < example.second_text ? 0 : 1;
}

}  // namespace heddle
