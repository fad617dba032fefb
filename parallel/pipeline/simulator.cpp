#include "parallel/pipeline/simulator.hpp"

#include <deque>
#include <map>
#include <optional>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using enum Action::Kind;

class Simulation {
 public:
  Simulation(std::span<const Schedule> schedules, Transfers transfers,
             const std::function<double(Action)>& duration)
      : schedules_(schedules), transfers_(transfers), duration_(duration), stages_(schedules.size()) {
    int64_t micro_batches = 0;
    for (const Schedule& schedule : schedules) {
      for (const Action& action : schedule) {
        chunks_ = std::max(chunks_, action.chunk + 1);
        micro_batches = std::max(micro_batches, action.micro_batch + 1);
      }
    }
    ends_.resize(micro_batches * chunks_ * kinds);
  }

  std::vector<double> run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (int stage = 0; stage < std::ssize(stages_); ++stage) {
        while (advance(stage)) moved = true;
      }
    }
    std::vector<double> clocks;
    for (const StageState& state : stages_) {
      double& clock = clocks.emplace_back(state.clock);
      for (const Action& action : schedules_[clocks.size() - 1]) {
        if (!end_of(action)) {
          throw Error("deadlock: chunk {} waits for ever on micro-batch {}", action.chunk,
                      action.micro_batch);
        }
        clock = std::max(clock, *end_of(action));
      }
    }
    return clocks;
  }

 private:
  static constexpr int kinds = static_cast<int>(send_gradients) + 1;

  struct StageState {
    size_t next = 0;
    double clock = 0;
  };

  struct Started {
    Action action;
    double time;
  };

  /// From one stage to another. It carries one message at a time.
  struct Link {
    std::deque<Started> sends;
    std::deque<Started> receives;
    double free = 0;
  };

  std::optional<double>& end_of(Action action) {
    return ends_[(action.micro_batch * chunks_ + action.chunk) * kinds + static_cast<int>(action.kind)];
  }

  /// What must have ended on the same stage before this begins.
  std::optional<Action> input_of(Action action) const {
    const auto same = [&](Action::Kind kind) { return Action{kind, action.micro_batch, action.chunk}; };
    switch (action.kind) {
      case forward: return action.chunk > 0 ? std::optional(same(receive_states)) : std::nullopt;
      case backward: return same(action.chunk < chunks_ - 1 ? receive_gradients : forward);
      case send_states: return same(forward);
      case weights:
      case send_gradients: return same(backward);
      default: return std::nullopt;
    }
  }

  /// Starts the stage's next action, unless it has to wait.
  bool advance(int stage) {
    StageState& state = stages_[stage];
    const Schedule& schedule = schedules_[stage];
    if (state.next == schedule.size()) return false;
    const Action action = schedule[state.next];
    const bool blocks = transfers_ == Transfers::blocking && state.next > 0;
    for (const auto& before :
         {input_of(action), blocks ? std::optional(schedule[state.next - 1]) : std::nullopt}) {
      if (!before) continue;
      if (!end_of(*before)) return false;
      state.clock = std::max(state.clock, *end_of(*before));
    }
    ++state.next;
    if (action.computes()) {
      end_of(action) = state.clock += duration_(action);
    } else {
      const int peer = action.peer() % static_cast<int>(stages_.size());
      Link& link = links_[action.sends() ? std::pair(stage, peer) : std::pair(peer, stage)];
      (action.sends() ? link.sends : link.receives).push_back({action, state.clock});
      if (!link.sends.empty() && !link.receives.empty()) deliver(link);
    }
    return true;
  }

  void deliver(Link& link) {
    const auto [send, sent] = link.sends.front();
    const auto [receive, awaited] = link.receives.front();
    if (send.micro_batch != receive.micro_batch || send.peer() != receive.chunk ||
        receive.peer() != send.chunk) {
      throw Error("chunk {} sends micro-batch {} where chunk {} expects {}", send.chunk, send.micro_batch,
                  receive.chunk, receive.micro_batch);
    }
    end_of(send) = end_of(receive) = link.free = std::max({sent, awaited, link.free}) + duration_(send);
    link.sends.pop_front();
    link.receives.pop_front();
  }

  std::span<const Schedule> schedules_;
  Transfers transfers_;
  const std::function<double(Action)>& duration_;
  std::vector<StageState> stages_;
  int chunks_ = 0;
  std::vector<std::optional<double>> ends_;
  std::map<std::pair<int, int>, Link> links_;
};

}  // namespace

std::vector<double> simulate(std::span<const Schedule> schedules, Transfers transfers,
                             const std::function<double(Action)>& duration) {
  return Simulation(schedules, transfers, duration).run();
}

}  // namespace heddle
