/// Executes a pipeline schedule on this rank's stage.
#pragma once

#include "model/stage.hpp"
#include "parallel/pipeline/schedule.hpp"

namespace heddle {

class Runner {
 public:
  /// What one run of a schedule works on.
  struct Job {
    std::span<const Batch> micro_batches;
    Pass::Mode mode;
    Objective objective;
    Tensor loss_sums;  ///< fp32, [2]: the last stage adds its tokens' losses, with and without smoothing
  };

  /// Takes all the memory for `in_flight` micro-batches with up to `most_tokens` on each side.
  Runner(const Engine& engine, const Stage& stage, Group& pipeline, int64_t most_tokens, int64_t in_flight);

  void run(const Schedule& schedule, const Job& job);

 private:
  /// What a micro-batch has come to, on its way forward and on its way back.
  struct Flight {
    States states;
    States gradients;
  };

  /// Room for a micro-batch. They take the slots in turn.
  struct Slot {
    Arena kept;
    int64_t micro_batch = -1;
    std::unique_ptr<Pass> pass;
    Flight flight;
  };

  Slot& slot_of(int64_t micro_batch, const Job& job);
  void run_forward(Flight& flight, Pass& pass, const Job& job) const;
  void run_backward(const Flight& flight, Pass& pass) const;
  void transfer(std::span<const Action> actions, const Job& job);

  Engine engine_;
  const Stage& stage_;
  Group& pipeline_;
  Arena scratch_;
  std::vector<Slot> slots_;
};

}  // namespace heddle
