/// The interface of an update rule. Its state is allocated, saved, loaded and forecast from its `slots`.
#pragma once

#include "model/core/config.hpp"
#include "model/kernels/kernels.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

struct OptimizerSettings {
  double clip_norm = 0;  ///< 0 for none
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.98;
  double adam_epsilon = 1e-9;
  double weight_decay = 0;
  double ema_decay = 0;                  ///< of the weights' exponential moving average; 0 for none
  std::vector<std::string> frozen = {};  ///< patterns of the tensors that it leaves as they are
};

class Optimizer {
 public:
  struct Update {
    int64_t number;  ///< from 1
    double learning_rate;
    double gradient_scale;  ///< below 1 if the gradient is clipped
  };

  virtual ~Optimizer() = default;

  /// Names the fp32 values, two at most, that the rule keeps for each weight. They begin as zeros, and a
  /// checkpoint holds them as SLOT/TENSOR. A new rule's names begin with `optimizer/`.
  virtual std::vector<std::string> slots(const Parameter& parameter) const = 0;

  /// Updates the chunks' master weights, slots and copies in bf16.
  virtual void update(Kernels& kernels, std::span<const ParamChunk> chunks, Update update) const = 0;
};

std::unique_ptr<Optimizer> make_optimizer(const OptimizerSettings& settings);

/// The fp32 values that training and a checkpoint hold for each of the parameter's weights: the master
/// weight and, unless it is frozen, the optimizer's slots and any EMA.
int64_t values_per_weight(const Parameter& parameter, const OptimizerSettings& settings);

/// Their size for a whole model.
int64_t checkpoint_bytes(const ModelConfig& model, const OptimizerSettings& settings);

}  // namespace heddle
