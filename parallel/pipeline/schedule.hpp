/// Pipeline schedules as data: what each stage does in one step, in order.
///
/// The model is cut into chunks, which are assigned to the stages round-robin. Only an interleaved schedule
/// has more chunks than stages: Megatron-LM's virtual stages.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

struct Action {
  /// Hidden states are sent to the next chunk, and their gradients to the one before. Where a schedule has
  /// `weights`, `backward` gives only the gradient of the chunk's input and leaves those of its weights for
  /// later.
  enum class Kind {
    forward,
    backward,
    weights,
    receive_states,
    send_states,
    receive_gradients,
    send_gradients
  };

  Kind kind;
  int64_t micro_batch;
  int chunk;

  bool computes() const { return kind <= Kind::weights; }
  bool sends() const { return kind == Kind::send_states || kind == Kind::send_gradients; }
  bool carries_states() const { return kind == Kind::send_states || kind == Kind::receive_states; }

  /// The chunk at the other end of a transfer.
  int peer() const { return sends() == carries_states() ? chunk + 1 : chunk - 1; }

  friend bool operator==(Action, Action) = default;
};

using Schedule = std::vector<Action>;

enum class ScheduleKind {
  one_forward_one_backward,  ///< 1F1B: warm-up forwards, then a forward and a backward in turn
  interleaved,               ///< the same over several chunks in each stage, which fill the pipeline sooner
  zero_bubble,               ///< weight gradients are deferred, to fill the pipeline's bubbles
  forward_only,
};

/// How long a micro-batch takes in a chunk, in any unit.
struct ChunkCost {
  double forward;
  double backward;
  double weights;

  double total() const { return forward + backward + weights; }

  ChunkCost& operator+=(const ChunkCost& more) {
    return *this = {forward + more.forward, backward + more.backward, weights + more.weights};
  }
};

/// Every stage's actions. The costs need only be rough: they decide where waits are filled and how early a
/// receive starts. All transfers and computations follow one order, so any of them may block.
std::vector<Schedule> make_schedules(ScheduleKind kind, int stages, std::span<const ChunkCost> chunks,
                                     int64_t micro_batches);

/// The most micro-batches that a chunk holds at a time. They are always consecutive.
struct InFlight {
  int64_t computing = 0;  ///< from its first computation to its last
  int64_t in_all = 0;     ///< from its first receive to its last send
};

InFlight most_in_flight(const Schedule& schedule, int chunk);

}  // namespace heddle
