/// Data parallelism: replicas of the model work on different parts of a batch, sum their gradients, and each
/// updates only its own rows of every parameter. Communication overlaps with computation, block by block.
#pragma once

#include "parallel/data/parameters.hpp"

namespace heddle {

struct CommunicationSettings {
  bool overlap = true;            ///< with computation
  DType gradients = DType::fp32;  ///< the type in which they are reduced
  int zero = 1;                   ///< ZeRO's stage
};

/// The rows of a parameter that a replica owns.
inline Range own_rows(const Parameter& parameter, int replicas, int replica) {
  const int64_t rows = parameter.value.rows;
  return intersect(split(round_up(rows, replicas), replicas, replica), {0, rows});
}

/// The rows of a parameter that this rank's optimizer updates.
struct OwnedSlice {
  const Parameter* parameter;
  Range rows;
  Tensor value;
  Tensor gradient;  ///< left out if the parameter is frozen
  bool counted;     ///< false if the parameter is replicated, and another rank saves it and counts its norm
};

/// A scheme allocates the weights and gradients. The calls are listed in the order of a step. A replica that
/// has no work in a micro-batch makes that one's calls all the same.
class DataParallel {
 public:
  virtual ~DataParallel() = default;

  /// One slice for each parameter.
  virtual std::span<const OwnedSlice> owned() const = 0;

  virtual void zero_gradients() = 0;
  /// Names the blocks of the coming calls of `await_weights`, in their order.
  virtual void expect_blocks(std::span<const int64_t> /*blocks*/) {}
  /// Comes before a block's forward and its backward.
  virtual void await_weights(int64_t block) = 0;
  /// These two surround a micro-batch's additions to the gradients of a block's matrices. After that of the
  /// `last`, all of the block's gradients are complete. Blocks are named from the last to the first.
  virtual void begin_gradients(int64_t block, bool last) = 0;
  virtual void end_gradients(int64_t block, bool last) = 0;
  /// Leaves in each owned slice the sum of its gradient over every rank that has a term of it.
  virtual void finish_reducing() = 0;
  /// Says of each token whether any replica will embed it in the next step. If it is empty, all may be.
  virtual void expect_tokens(const std::vector<bool>& embedded) = 0;
  /// The owned slices have new values, which the other replicas need. Frozen ones are sent only the first
  /// time.
  virtual void publish_weights() = 0;

  /// Waits until no communication is under way.
  virtual void synchronize() = 0;

  /// In inference, replicas run different numbers of forward passes. The first call comes before each, and
  /// the second after a replica's last.
  virtual void begin_inference_pass() {}
  virtual void end_inference() {}
};

}  // namespace heddle
