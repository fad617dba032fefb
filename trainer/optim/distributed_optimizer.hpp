/// What every update rule needs on the slices that a rank owns: fp32 master weights, memory for its slots,
/// the gradient's norm and clipping, the EMA, and the tensors of a checkpoint. Of a frozen parameter it has
/// only the fp32 weights, which it saves as they came.
#pragma once

#include "parallel/data/data_parallel.hpp"
#include "trainer/optim/optimizer.hpp"

namespace heddle {

class DistributedOptimizer {
 public:
  DistributedOptimizer(std::unique_ptr<Optimizer> rule, const OptimizerSettings& settings,
                       const Optimizer::Placement& placement, Kernels& kernels);

  bool has_ema() const { return settings_.ema_decay > 0; }

  /// Sets the owned weights, and their EMA.
  void load_weights(const ShardSource& source);
  /// Loads the `state` of an optimizer that had an EMA, or had none.
  void load_state(const ShardSource& source, bool had_ema);
  /// What that asks its source for, in this order.
  std::vector<ShardView> state_to_load(bool had_ema) const;

  /// Over all ranks, every weight comes once. If there is an EMA, that has the weights' plain names, and so
  /// is the model to whoever reads a checkpoint.
  std::vector<ShardView> state() const;

  /// Adds to `sum` from the reduced gradients so that, over all ranks, every weight counts once.
  void add_squared_norm(Tensor sum) const;

  /// Clips the gradient by its global norm, and applies the rule. Updates count from 1, here and for the EMA.
  void update(int64_t number, double learning_rate, double gradient_norm);
  void update_ema(int64_t number);

  /// Exchanges the owned weights with their EMA, and overwrites their gradients. A second call undoes it.
  void swap_with_ema();

 private:
  struct Slice : OwnedSlice {
    Tensor master;  ///< the value itself, if that is fp32
    Tensor ema;
    std::vector<Tensor> slots;
  };

  std::vector<ParamChunk> list_chunks(bool linear) const;
  std::vector<ShardView> state_of(const Slice& slice, bool stores_ema) const;
  void round_master(const Slice& slice) const;

  std::unique_ptr<Optimizer> rule_;
  OptimizerSettings settings_;
  Device& device_;
  Kernels& kernels_;
  std::vector<Slice> slices_;  ///< that it updates
  std::vector<Slice> frozen_;
  Arena memory_;
  OwnedChunks chunks_;
};

}  // namespace heddle
