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

/// Every call blocks the device's later work until its result is there. Some take work to do meanwhile.
class TensorParallel {
 public:
  struct Mode {
    bool training;
    bool overlap;  ///< without it the same work follows the message, and so gives the same bits
    Timeline* timeline;
  };

  using Meanwhile = std::function<void()>;
  /// Gets some rows of a tensor that has all the tokens, and which rows those are.
  using ForRows = std::function<void(Tensor part, Range rows)>;

  TensorParallel(Group& group, ActivationMemory& memory, Mode mode)
      : group_(group), memory_(memory), mode_(mode) {}

  int size() const { return group_.size(); }
  /// This rank's range of so many rows.
  Range share(int64_t rows) const { return group_.share(rows); }

  /// Whether a GEMM takes this rank's tokens apart, while the others are in transit. In a larger group they
  /// are too few to hide much.
  bool multiplies_own_tokens_apart() const { return mode_.training && size() > 1 && size() <= 4; }

  /// Calls `use` for the rows before this rank's, and for those after them.
  void for_other_rows(Tensor all, const ForRows& use) const {
    for (const Range rows : {Range{0, share(all.rows).begin}, Range{share(all.rows).end, all.rows}}) {
      if (!rows.empty()) use(all.slice_rows(rows), rows);
    }
  }

  /// `use` gets every row once.
  Tensor all_gather_into(Tensor all, Tensor own, const ForRows& use = {}, const Meanwhile& meanwhile = {}) {
    const bool apart = use && multiplies_own_tokens_apart();
    const Meanwhile with_own_rows = [&] {
      use(own, share(all.rows));
      if (meanwhile) meanwhile();
    };
    communicate("all-gather", &Group::all_gather, {all, own}, apart ? with_own_rows : meanwhile);
    if (apart) {
      for_other_rows(all, use);
    } else if (use) {
      use(all, {0, all.rows});
    }
    return all;
  }

  /// The result is kept for the backward. `own` must be kept too.
  Tensor all_gather(Tensor own, const ForRows& use = {}, const Meanwhile& meanwhile = {}) {
    return all_gather_into(size() == 1 ? own : memory_.keep(own.rows * size(), own.cols), own, use,
                           meanwhile);
  }

  /// The result is allocated with `memory.gradient`.
  Tensor all_gather_gradient(Tensor own, const ForRows& use = {}) {
    return all_gather_into(size() == 1 ? own : memory_.gradient(own.rows * size(), own.cols), own, use);
  }

  /// This rank has written its own range of `all`.
  void all_gather_in_place(Tensor all) { all_gather_into(all, own_rows(all)); }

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

  void reduce_scatter(Tensor all, Tensor own, const Meanwhile& meanwhile = {}) {
    communicate("reduce-scatter", &Group::reduce_scatter, {all, own}, meanwhile);
  }

 private:
  using Collective = Pending (Group::*)(std::span<const SplitTensor>);

  Tensor own_rows(Tensor all) const { return all.slice_rows(share(all.rows)); }

  void communicate(const char* name, Collective collective, SplitTensor tensor, const Meanwhile& meanwhile) {
    Pending pending;
    if (size() > 1) {
      const Phase phase(mode_.timeline, {name, Activity::tensor});
      pending = (group_.*collective)(std::array{tensor});
      if (!meanwhile || !mode_.overlap) std::exchange(pending, {}).wait();
    }
    if (meanwhile) meanwhile();
    if (!pending) return;
    const Phase phase(mode_.timeline, {name, Activity::tensor});
    pending.wait();
  }

  Group& group_;
  ActivationMemory& memory_;
  Mode mode_;
};

}  // namespace heddle
