/// Adam with decoupled weight decay (AdamW). The formula is beside the Adam kernel in kernels.hpp.
#pragma once

#include "trainer/optim/optimizer.hpp"

namespace heddle {

class AdamOptimizer final : public Optimizer {
 public:
  explicit AdamOptimizer(const OptimizerSettings& settings) : settings_(settings) {}

  std::vector<std::string> slots(const Parameter&) const override { return {"adam/first", "adam/second"}; }

  void update(Kernels& kernels, const OwnedChunks& chunks, Update update) override {
    const auto bias = [&](double beta) { return 1 - std::pow(beta, static_cast<double>(update.number)); };
    kernels.run(Adam{.chunks = chunks.all,
                     .gradient_scale = static_cast<float>(update.gradient_scale),
                     .beta1 = static_cast<float>(settings_.adam_beta1),
                     .beta2 = static_cast<float>(settings_.adam_beta2),
                     .epsilon = static_cast<float>(settings_.adam_epsilon),
                     .step_size = static_cast<float>(update.learning_rate / bias(settings_.adam_beta1)),
                     .second_correction = static_cast<float>(1 / std::sqrt(bias(settings_.adam_beta2))),
                     .shrink = static_cast<float>(1 - update.learning_rate * settings_.weight_decay)});
  }

 private:
  OptimizerSettings settings_;
};

}  // namespace heddle
