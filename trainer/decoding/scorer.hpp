/// How likely a model finds given translations.
#pragma once

#include "io/data/corpus.hpp"
#include "trainer/decoding/loaded_model.hpp"

namespace heddle {

/// ln P(target | source) for each pair, EOS included, in batches of about `batch_tokens` a side.
std::vector<double> score(LoadedModel& model, const Sentences& sources, const Sentences& targets,
                          int64_t batch_tokens);

}  // namespace heddle
