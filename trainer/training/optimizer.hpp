/// Adam, sharded over the replicas: each updates its own rows of every parameter, and alone holds their fp32
/// master weights and moments.
#pragma once

#include "model/parameters.hpp"
#include "model/pass.hpp"
#include "parallel/groups/grid.hpp"
#include "trainer/training/settings.hpp"

namespace heddle {

/// A few megabytes of what a checkpoint holds, where they lie on the device.
struct StatePiece {
  Shard shard;
  Tensor values;
};

class Optimizer {
 public:
  /// The parameters must have been allocated for the grid's replicas.
  Optimizer(const Engine& engine, const Grid& grid, const Parameters& parameters, AdamSettings settings);

  /// Sets this rank's own rows of the weights.
  void load_weights(const ShardSource& source);
  void load_moments(const ShardSource& source);

  /// Own rows and their moments. Over all ranks, every weight comes once.
  std::vector<StatePiece> state() const;

  /// Adds to `sum` from the summed gradients so that, over all ranks, every weight counts once.
  void add_squared_norm(Tensor sum) const;

  /// Update number `update`, from 1, of own rows.
  void update(int64_t update, double rate, double gradient_scale);

 private:
  /// This rank's own rows of a parameter.
  struct Slice {
    const Parameter* parameter;
    Range rows;
    bool counted;  ///< false if it is a copy that another rank answers for
    Tensor master;
    Tensor first_moment;
    Tensor second_moment;
  };

  std::vector<WeightRun> weight_runs() const;

  Engine engine_;
  AdamSettings settings_;
  std::vector<Slice> slices_;
  Arena memory_;
  std::span<WeightRun> runs_;
};

}  // namespace heddle
