/// The length of an epoch, from the data's totals alone.
#pragma once

#include <algorithm>
#include <cmath>

#include "io/data/mixture.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// Those of all datasets together.
inline double examples_in_an_epoch(const Mixture& data) {
  int64_t examples = 0;
  for (const Totals& totals : data.sampled_totals()) examples += totals.pairs;
  return static_cast<double>(examples);
}

/// An estimate. A batch falls half an example short on average, and a single dataset's last batch ends with
/// its epoch.
inline double steps_in_an_epoch(const Mixture& data, int64_t batch_tokens, const Workload& workload) {
  const double examples_in_a_step =
      std::max(1.0, static_cast<double>(batch_tokens) / workload.target_tokens - 0.5);
  const double steps = examples_in_an_epoch(data) / examples_in_a_step;
  return data.datasets().size() == 1 ? std::ceil(steps) : steps;
}

}  // namespace heddle
