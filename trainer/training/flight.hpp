/// One micro-batch's way through one chunk, for real and in rehearsal.
#pragma once

#include "model/rehearsal.hpp"
#include "model/stage.hpp"
#include "trainer/training/settings.hpp"

namespace heddle {

/// What a micro-batch has come to, on its way forward and on its way back.
struct Flight {
  /// Takes the memory into which other stages send. The last chunk puts the loss's gradient there.
  Flight(const Stage& its_chunk, const Batch& batch, const EngineShape& shape, Arena& mailbox);

  /// The last chunk adds its tokens' losses, with and without smoothing, to `loss_sums`.
  void forward(Pass& pass, Objective objective, Tensor loss_sums);
  void backward(Pass& pass, bool defers_weights) const;

  const Stage& chunk;
  States states;
  States gradients;
};

struct Rehearsed {
  int64_t mailbox;
  Footprint footprint;
  Work forward;
  Work backward;
  Work weights;  ///< what the backward has put off
};

Rehearsed rehearse_training(const Stage& chunk, const EngineShape& shape, const RunSettings& settings,
                            const Batch& batch);

}  // namespace heddle
