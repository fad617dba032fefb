/// The self-test's small models, and their training on one device.
#pragma once

#include "model/core/config.hpp"
#include "model/heads/head.hpp"
#include "trainer/optim/optimizer.hpp"

namespace heddle {

struct Trial {
  ModelConfig model;
  OptimizerSettings optimizer;
  std::vector<int64_t> lengths;  ///< of the batch's targets
  float r_drop = 0;
  double learning_rate = 0.01;
};

/// Together they call every kernel. The lengths lie on both sides of a tile of attention.
std::vector<Trial> trials(bool long_sequences);

/// Trains for some steps on one batch, predicts from it, and returns the steps' losses.
std::vector<float> run_trial(const Trial& trial, Device& device, Kernels& kernels, DType precision,
                             int steps);

}  // namespace heddle
