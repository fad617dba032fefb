/// Tensor parallelism with sequence parallelism, as in Megatron-LM: all the communication that layers do.
///
/// Between sub-layers each rank of the tensor group holds an equal range of the tokens (`own`). Inside a
/// sub-layer it holds `all` the tokens, and a share of the heads or features. So a sub-layer begins with an
/// all-gather and ends with a reduce-scatter, and so does its backward. A group of one copies nothing.
#pragma once

#include "parallel/devices/activation_memory.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/groups/group.hpp"

namespace heddle {

/// A sum of GEMMs' results. While it is `empty` its memory may hold anything, and the next GEMM overwrites
/// it.
struct Accumulator {
  Tensor sum;
  bool empty = false;
};

/// Every call blocks the device's later work until its result is there.
class TensorParallel {
 public:
  TensorParallel(Group& group, ActivationMemory& memory, Timeline* timeline)
      : group_(group), memory_(memory), timeline_(timeline) {}

  int size() const { return group_.size(); }
  /// This rank's range of so many rows.
  Range share(int64_t rows) const { return group_.share(rows); }

  /// The result is kept for the backward. `own` must be kept too.
  Tensor all_gather(Tensor own) {
    return size() == 1 ? own : all_gather(own, memory_.keep(own.rows * size(), own.cols));
  }

  /// The result is allocated with `memory.gradient`.
  Tensor all_gather_gradient(Tensor own) {
    return size() == 1 ? own : all_gather(own, memory_.gradient(own.rows * size(), own.cols));
  }

  /// This rank has written its own range of `all`.
  void all_gather_in_place(Tensor all) {
    if (size() > 1) all_gather(own_rows(all), all);
  }

  /// Sums the ranks' partial results. Returns this rank's range of `all`, which then holds its sum.
  Tensor reduce_scatter(Tensor all) {
    reduce_scatter(all, own_rows(all));
    return own_rows(all);
  }

  /// To add the sum of partial results to `own`: add them to `accumulator(own)`, which is in scratch memory,
  /// and reduce-scatter that into `own`.
  Accumulator accumulator(Accumulator own) {
    if (size() == 1) return own;
    const Tensor all = memory_.scratch(own.sum.rows * size(), own.sum.cols);
    if (!own.empty) memory_.copy(own.sum, own_rows(memory_.zeroed(all)));
    return {all, own.empty};
  }

  void reduce_scatter(Tensor all, Tensor own) {
    if (size() == 1) return;
    const Phase phase(timeline_, {"reduce-scatter", Activity::tensor});
    group_.reduce_scatter(std::array{SplitTensor{all, own}}).wait();
  }

 private:
  Tensor own_rows(Tensor all) const { return all.slice_rows(share(all.rows)); }

  Tensor all_gather(Tensor own, Tensor all) {
    const Phase phase(timeline_, {"all-gather", Activity::tensor});
    group_.all_gather(std::array{SplitTensor{all, own}}).wait();
    return all;
  }

  Group& group_;
  ActivationMemory& memory_;
  Timeline* timeline_;
};

}  // namespace heddle
