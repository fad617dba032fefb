/// Pipeline schedules as data: what one stage does in one step, in order.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

struct Action {
  /// States travel to the next stage, and their gradients to the one before.
  enum class Kind { forward, backward, receive_states, send_states, receive_gradients, send_gradients };

  Kind kind;
  int64_t micro_batch;

  bool computes() const { return kind == Kind::forward || kind == Kind::backward; }
  bool sends() const { return kind == Kind::send_states || kind == Kind::send_gradients; }

  /// The stage at the other end of a transfer.
  int peer(int stage) const {
    return kind == Kind::send_states || kind == Kind::receive_gradients ? stage + 1 : stage - 1;
  }

  friend bool operator==(Action, Action) = default;
};

using Schedule = std::vector<Action>;

/// Enough forwards to fill the later stages, then one forward and one backward in turn.
Schedule one_forward_one_backward(int stages, int stage, int64_t micro_batches);

Schedule forward_only(int stages, int stage, int64_t micro_batches);

/// The schedule as it is executed: each computation alone, and transfers that follow one another together.
/// Starting those at once is what lets two neighbours send to each other with sends that block.
std::vector<std::span<const Action>> turns(const Schedule& schedule);

/// The most micro-batches whose memory is in use at a time. They are always consecutive.
int64_t most_in_flight(const Schedule& schedule);

}  // namespace heddle
