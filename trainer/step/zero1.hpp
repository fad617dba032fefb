/// What the ranks that hold the same weights tell each other in a step: sums of gradients, then new weights.
/// Both go block by block, so that they travel while other blocks compute.
#pragma once

#include <map>

#include "model/core/layer_context.hpp"
#include "parallel/data/parameters.hpp"
#include "parallel/mesh/device_mesh.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// The rows of a parameter that this replica updates.
Range own_rows(const Parameter& parameter, int replicas, int replica);

/// Whether the gradient needs a copy in bf16 to travel in.
bool travels_narrow(const Parameter& parameter, const RunSettings& settings);

class Zero1 {
 public:
  /// The parameters must have been allocated for the grid's replicas.
  Zero1(const Engine& engine, const DeviceMesh& mesh, const Parameters& parameters,
        const RunSettings& settings, Timeline& timeline);

  /// Says that this rank's term of a block's gradients is whole. Blocks are named from the last to the first.
  void start_summing(int64_t block);

  /// Leaves in own rows the gradient's sum over every rank that has a term of it.
  void finish_summing();

  /// Starts giving every replica the others' rows of the weights.
  void start_sharing();

  void await_weights(int64_t block);
  void await_weights();

 private:
  struct Narrowed {
    SplitTensor wide;
    SplitTensor narrow;
  };

  struct Block {
    std::vector<SplitTensor> values;
    std::vector<SplitTensor> gradients;  ///< as they travel
    std::vector<Narrowed> narrowed;
    std::optional<Pending> summing;
    std::optional<Pending> sharing;
  };

  void add(const Parameter& parameter, Arena& arena);
  void send_gradients(int64_t number, Block& block);

  Engine engine_;
  const DeviceMesh& mesh_;
  const Parameters& parameters_;
  const RunSettings& settings_;
  Timeline& timeline_;
  Arena memory_;
  std::map<int64_t, Block> blocks_;
  Tensor table_;  ///< own rows of the embedding's gradient as it travels, if another stage has a term of it
};

}  // namespace heddle
