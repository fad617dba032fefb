#include "launch/settings/fine_tuning.hpp"

#include <algorithm>
#include <cmath>

#include "trainer/step/epoch_length.hpp"

namespace heddle {

int64_t fine_tuning_batch_tokens(const Workload& workload, const Mixture* data) {
  constexpr double least_examples = 8;
  constexpr double most_examples = 32;
  constexpr double least_steps_in_an_epoch = 25;
  double examples = most_examples;
  int64_t longest = 0;
  if (data != nullptr) {
    examples =
        std::clamp(examples_in_an_epoch(*data) / least_steps_in_an_epoch, least_examples, most_examples);
    longest = data->training_totals().longest_target;
  }
  // A batch falls half an example short on average.
  return std::max<int64_t>(longest, std::llround((examples + 0.5) * workload.target_tokens));
}

int64_t fine_tuning_warmup(int64_t steps) { return divide_up(steps, 10); }

/// Published recipes fall about as one over the width: 3e-5 for BERT's 768, and 2e-5 for 1024. Adam moves a
/// weight by about the learning rate whatever its size, and T5's are far larger than other models', so its
/// usual learning rate is 3e-4.
double fine_tuning_peak_lr(const ModelConfig& model) {
  const bool is_t5 = model.positions == Positions::relative;
  return (is_t5 ? 0.15 : 0.025) / static_cast<double>(model.reference_d_model());
}

}  // namespace heddle
