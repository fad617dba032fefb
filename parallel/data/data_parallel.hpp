/// Data parallelism: replicas of the model work on different parts of a batch, sum their gradients, and each
/// updates only its own rows of every parameter. Communication overlaps with computation, block by block.
#pragma once

#include "parallel/data/parameters.hpp"

namespace heddle {

struct CommunicationSettings {
  bool overlap = true;            ///< with computation
  DType gradients = DType::fp32;  ///< the type in which they are reduced
};

/// The rows of a parameter that this rank's optimizer updates.
struct OwnedSlice {
  const Parameter* parameter;
  Range rows;
  Tensor value;
  Tensor gradient;  ///< left out if the parameter is frozen
  bool counted;     ///< false if the parameter is replicated, and another rank saves it and counts its norm
};

/// A scheme allocates the weights and gradients. The calls are listed in the order of a step.
class DataParallel {
 public:
  virtual ~DataParallel() = default;

  /// One slice for each parameter.
  virtual std::span<const OwnedSlice> owned() const = 0;

  virtual void zero_gradients() = 0;
  /// Comes before a block's weights are read.
  virtual void await_weights(int64_t block) = 0;
  /// This rank's term of the block's gradients is complete. Blocks are named from the last to the first.
  virtual void start_reducing(int64_t block) = 0;
  /// Leaves in each owned slice the sum of its gradient over every rank that has a term of it.
  virtual void finish_reducing() = 0;
  /// The owned slices have new values, which the other replicas need. Frozen ones are never sent.
  virtual void publish_weights() = 0;

  /// Waits until no communication is under way.
  virtual void synchronize() = 0;
};

}  // namespace heddle
