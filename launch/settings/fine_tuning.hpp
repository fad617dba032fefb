/// The automatic values of a run with train.fine-tuning.
#pragma once

#include "io/data/mixture.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// About 32 examples, or as few as 8 if an epoch would have under 25 steps, and room for the longest one.
/// There may be no `data`.
int64_t fine_tuning_batch_tokens(const Workload& workload, const Mixture* data);

/// For a schedule of so many steps.
int64_t fine_tuning_warmup(int64_t steps);

double fine_tuning_peak_lr(const ModelConfig& model);

}  // namespace heddle
