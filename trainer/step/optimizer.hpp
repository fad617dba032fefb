/// Adam, sharded over the replicas: each updates its own rows of every parameter, and alone holds their fp32
/// master weights, moments and moving average.
#pragma once

#include "model/core/layer_context.hpp"
#include "parallel/data/parameters.hpp"
#include "parallel/mesh/device_mesh.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// A few megabytes of what a checkpoint holds, where they lie on the device.
struct StatePiece {
  TensorShard shard;
  Tensor values;
};

class Optimizer {
 public:
  /// The parameters must have been allocated for the grid's replicas.
  Optimizer(const Engine& engine, const DeviceMesh& mesh, const Parameters& parameters,
            AdamSettings settings);

  bool averages() const { return settings_.moving_average > 0; }

  /// Sets this rank's own rows of the weights, and of their average.
  void load_weights(const ShardSource& source);
  /// Takes up the `state` of an optimizer that has `averaged`, or has not.
  void load_state(const ShardSource& source, bool averaged);

  /// Own rows and their moments. Over all ranks, every weight comes once. If there is an average, that has
  /// the weights' plain names, and so is the model to whoever reads a checkpoint.
  std::vector<StatePiece> state() const;

  /// Adds to `sum` from the summed gradients so that, over all ranks, every weight counts once.
  void add_squared_norm(Tensor sum) const;

  /// Update number `update` of own rows, and number `averaged` of their average. Both count from 1.
  void update(int64_t update, int64_t averaged, double rate, double gradient_scale);

  /// Exchanges own rows of the weights with their average, and spoils their gradients. A second call gives
  /// every bit back.
  void swap_with_average();

 private:
  /// This rank's own rows of a parameter.
  struct Slice {
    const Parameter* parameter;
    Range rows;
    bool counted;  ///< false if it is a copy that another rank answers for
    Tensor master;
    Tensor first_moment;
    Tensor second_moment;
    Tensor average;
  };

  void load_master(const Slice& slice, std::span<const TensorShard> shards, const ShardSource& source) const;
  std::vector<ParamChunk> weight_runs() const;

  Engine engine_;
  AdamSettings settings_;
  std::vector<Slice> slices_;
  Arena memory_;
  std::span<ParamChunk> runs_;
};

}  // namespace heddle
