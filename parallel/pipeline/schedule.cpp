#include "parallel/pipeline/schedule.hpp"

#include <deque>
#include <tuple>

namespace heddle {

namespace {

using enum Action::Kind;

/// A chunk that costs nothing must still end after it begins.
constexpr double least_cost_share = 1e-6;

/// All forwards and backwards, such that each comes after the one whose result it takes.
///
/// Every stage has a forward and a backward in every two time slots. A micro-batch takes `slots_per_stage`
/// from one stage to the next: with one, a stage holds the fewest micro-batches, and with two, a message
/// overlaps with computation. Micro-batches go in groups of `stages`, each through a stage's first chunk,
/// then its second, and so on.
std::vector<Action> in_order(ScheduleKind kind, int stages, int chunks, int64_t micro_batches) {
  const int64_t slots_per_stage = kind == ScheduleKind::one_forward_one_backward ? 1 : 2;
  const int64_t round_length = 2 * int64_t{stages};
  const auto slot = [&](const Action& action) {
    const auto slots_to = [&](int chunk) {
      return chunk / stages * round_length + chunk % stages * slots_per_stage;
    };
    const int64_t group = action.micro_batch / stages;
    const int64_t enters = group * round_length * (chunks / stages) + 2 * (action.micro_batch % stages);
    const int64_t there = slots_to(action.chunk);
    return enters + (action.kind == forward ? there : 2 * slots_to(chunks - 1) + 1 - there);
  };
  std::vector<std::pair<int64_t, Action>> slots;
  for (int64_t micro_batch = 0; micro_batch < micro_batches; ++micro_batch) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      for (const Action action :
           {Action{forward, micro_batch, chunk}, Action{backward, micro_batch, chunk}}) {
        if (action.kind == forward || kind != ScheduleKind::forward_only)
          slots.emplace_back(slot(action), action);
      }
    }
  }
  std::ranges::stable_sort(slots, {}, &std::pair<int64_t, Action>::first);
  std::vector<Action> actions;
  for (const auto& [when, action] : slots) actions.push_back(action);
  return actions;
}

/// Gives each computation the earliest time that it can have, and each transfer the time when it is ready.
class Timetable {
 public:
  Timetable(ScheduleKind kind, int stages, std::span<const ChunkCost> chunks, int64_t micro_batches)
      : defers_(kind == ScheduleKind::zero_bubble),
        stages_(stages),
        chunks_(chunks.begin(), chunks.end()),
        latest_(micro_batches) {
    double total = 0;
    for (ChunkCost& cost : chunks_) {
      // Forwards alone go in step, since nothing else would keep a quick stage from running far ahead.
      if (kind == ScheduleKind::forward_only) cost.forward = 1;
      if (!defers_) cost.backward += cost.weights;
      total += cost.forward + cost.backward;
    }
    least_cost_ = total > 0 ? least_cost_share * total : 1;
  }

  void add(Action action) {
    Stage& stage = stage_of(action.chunk);
    double& ready = latest_[action.micro_batch];
    const ChunkCost& cost = chunks_[action.chunk];
    const bool is_forward = action.kind == forward;
    // No stage holds more than the first does to fill the pipeline.
    const auto full = [&] { return is_forward && stage.held == 2 * std::ssize(stages_) - 1; };
    while (!stage.deferred.empty() && (full() || stage.clock + cost.weights / 2 <= ready))
      run_deferred(stage);

    stage.clock = std::max(stage.clock, ready);
    ready = compute(stage, action, is_forward ? cost.forward : cost.backward);
    if (is_forward) ++stage.held;
    if (!is_forward && defers_) stage.deferred.push_back({weights, action.micro_batch, action.chunk});

    const Action send{is_forward ? send_states : send_gradients, action.micro_batch, action.chunk};
    if (!Range{0, std::ssize(chunks_)}.contains(send.peer())) return;
    stage.entries.push_back({ready, serial_, send});
    stage_of(send.peer())
        .entries.push_back(
            {ready,
             serial_++,
             {is_forward ? receive_states : receive_gradients, send.micro_batch, send.peer()}});
  }

  /// A receive comes before the computation during which its message is due, and so overlaps with it.
  std::vector<Schedule> finish() {
    std::vector<Schedule> schedules;
    for (Stage& stage : stages_) {
      while (!stage.deferred.empty()) run_deferred(stage);
      std::ranges::sort(stage.entries, {},
                        [](const Entry& entry) { return std::tie(entry.end, entry.serial); });
      Schedule& schedule = schedules.emplace_back();
      for (const Entry& entry : stage.entries) schedule.push_back(entry.action);
    }
    return schedules;
  }

 private:
  struct Entry {
    double end;
    int64_t serial;
    Action action;
  };

  struct Stage {
    std::vector<Entry> entries;
    double clock = 0;
    std::deque<Action> deferred;
    int64_t held = 0;  ///< micro-batches, while weights are deferred
  };

  Stage& stage_of(int chunk) { return stages_[chunk % stages_.size()]; }

  double compute(Stage& stage, Action action, double cost) {
    stage.clock += std::max(cost, least_cost_);
    stage.entries.push_back({stage.clock, serial_++, action});
    return stage.clock;
  }

  void run_deferred(Stage& stage) {
    compute(stage, stage.deferred.front(), chunks_[stage.deferred.front().chunk].weights);
    stage.deferred.pop_front();
    --stage.held;
  }

  bool defers_;
  std::vector<Stage> stages_;
  std::vector<ChunkCost> chunks_;
  double least_cost_;
  std::vector<double> latest_;  ///< for each micro-batch, when its latest forward or backward ends
  int64_t serial_ = 0;
};

template <class Counts>
int64_t most_between_first_and_last(const Schedule& schedule, const Counts& counts) {
  std::vector<int> actions_left;
  for (const Action& action : schedule) {
    if (!counts(action)) continue;
    actions_left.resize(std::max<size_t>(actions_left.size(), action.micro_batch + 1));
    ++actions_left[action.micro_batch];
  }
  int64_t most = 0;
  int64_t oldest = 0;
  for (const Action& action : schedule) {
    if (!counts(action)) continue;
    while (actions_left[oldest] == 0) ++oldest;
    most = std::max(most, action.micro_batch - oldest + 1);
    --actions_left[action.micro_batch];
  }
  return most;
}

}  // namespace

std::vector<Schedule> make_schedules(ScheduleKind kind, int stages, std::span<const ChunkCost> chunks,
                                     int64_t micro_batches) {
  Timetable timetable(kind, stages, chunks, micro_batches);
  for (const Action action : in_order(kind, stages, static_cast<int>(chunks.size()), micro_batches)) {
    timetable.add(action);
  }
  return timetable.finish();
}

InFlight most_in_flight(const Schedule& schedule, int chunk) {
  return {most_between_first_and_last(schedule, [&](Action a) { return a.chunk == chunk && a.computes(); }),
          most_between_first_and_last(schedule, [&](Action a) { return a.chunk == chunk; })};
}

}  // namespace heddle
