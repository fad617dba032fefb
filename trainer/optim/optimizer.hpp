/// The interface of an update rule. Its state is allocated, saved, loaded and forecast from its `slots`.
#pragma once

#include "model/core/config.hpp"
#include "model/core/dry_run.hpp"
#include "parallel/data/data_parallel.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/mesh/layout.hpp"

namespace heddle {

enum class OptimizerKind { adam, muon };

struct OptimizerSettings {
  OptimizerKind kind = OptimizerKind::adam;
  double clip_norm = 0;  ///< 0 for none
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.98;
  double adam_epsilon = 1e-9;
  double muon_momentum = 0.95;
  double muon_scale = 0.2;  ///< the root mean square of Muon's update, over the learning rate
  double weight_decay = 0;
  double ema_decay = 0;                  ///< of the weights' exponential moving average; 0 for none
  std::vector<std::string> frozen = {};  ///< patterns of the tensors that it leaves as they are

  bool needs_whole_matrices() const { return kind == OptimizerKind::muon; }
};

/// The weights that a rank updates, on the device.
struct OwnedChunks {
  std::span<const ParamChunk> all;
  std::span<const ParamChunk> linear = {};  ///< the part of them that is Parameter::linear
  std::span<const ParamChunk> others = {};  ///< and the rest
};

class Optimizer {
 public:
  struct Update {
    int64_t number;  ///< from 1
    double learning_rate;
    double gradient_scale;  ///< below 1 if the gradient is clipped
  };

  /// Where the weights lie, for a rule that needs more of them than this rank owns.
  struct Placement {
    std::span<const OwnedSlice> owned;
    Device& device;
    std::span<const Parameters* const> tensor_ranks = {};  ///< what each member of the tensor group declares
    Group* stage = nullptr;                                ///< DeviceMesh::whole_stage
    Timeline* timeline = nullptr;
  };

  /// What the busiest rank of a stage needs beyond the slots, and one pass over them.
  struct Overhead {
    Work work;
    int64_t bytes = 0;
  };

  virtual ~Optimizer() = default;

  /// Names the fp32 values, two at most, that the rule keeps for each weight. They begin as zeros, and a
  /// checkpoint holds them as SLOT/TENSOR. A new rule's names begin with `optimizer/`.
  virtual std::vector<std::string> slots(const Parameter& parameter) const = 0;

  /// Comes once before the updates, and does not communicate.
  virtual void prepare(const Placement& /*placement*/) {}

  /// Updates the chunks' master weights, slots and copies in bf16, and may overwrite their gradients. All
  /// ranks call it together, even those with no chunks.
  virtual void update(Kernels& kernels, const OwnedChunks& chunks, Update update) = 0;

  virtual Overhead overhead(const Parameters& /*parameters*/, Layout /*layout*/) const { return {}; }
};

std::unique_ptr<Optimizer> make_optimizer(const OptimizerSettings& settings);

/// The fp32 values that training and a checkpoint hold for each of the parameter's weights: the master
/// weight and, unless it is frozen, the optimizer's slots and any EMA.
int64_t values_per_weight(const Parameter& parameter, const OptimizerSettings& settings);

/// Their size for a whole model.
int64_t checkpoint_bytes(const ModelConfig& model, const OptimizerSettings& settings);

}  // namespace heddle
