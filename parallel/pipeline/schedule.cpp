#include "parallel/pipeline/schedule.hpp"

#include <map>

namespace heddle {

namespace {

using enum Action::Kind;

/// Writes a stage's computations, each between the transfers that it needs.
class Writer {
 public:
  Writer(int stages, int stage) : first_(stage == 0), last_(stage == stages - 1) {}

  void add_forward(int64_t micro_batch) {
    if (!first_) actions.push_back({receive_states, micro_batch});
    actions.push_back({forward, micro_batch});
    if (!last_) actions.push_back({send_states, micro_batch});
  }

  void add_backward(int64_t micro_batch) {
    if (!last_) actions.push_back({receive_gradients, micro_batch});
    actions.push_back({backward, micro_batch});
    if (!first_) actions.push_back({send_gradients, micro_batch});
  }

  Schedule actions;

 private:
  bool first_;
  bool last_;
};

}  // namespace

Schedule one_forward_one_backward(int stages, int stage, int64_t micro_batches) {
  Writer writer(stages, stage);
  const int64_t lead = stages - 1 - stage;
  for (int64_t i = 0; i < micro_batches + lead; ++i) {
    if (i < micro_batches) writer.add_forward(i);
    if (i >= lead) writer.add_backward(i - lead);
  }
  return writer.actions;
}

Schedule forward_only(int stages, int stage, int64_t micro_batches) {
  Writer writer(stages, stage);
  for (int64_t i = 0; i < micro_batches; ++i) writer.add_forward(i);
  return writer.actions;
}

std::vector<std::span<const Action>> turns(const Schedule& schedule) {
  std::vector<std::span<const Action>> result;
  for (auto start = schedule.begin(); start != schedule.end();) {
    const auto end =
        start->computes() ? start + 1 : std::ranges::find_if(start, schedule.end(), &Action::computes);
    result.emplace_back(start, end);
    start = end;
  }
  return result;
}

int64_t most_in_flight(const Schedule& schedule) {
  std::map<int64_t, int64_t> actions_left;
  for (const Action& action : schedule) ++actions_left[action.micro_batch];
  int64_t most = 0;
  for (const std::span<const Action> turn : turns(schedule)) {
    const int64_t oldest = actions_left.begin()->first;
    for (const Action& action : turn) {
      most = std::max(most, action.micro_batch - oldest + 1);
      if (--actions_left[action.micro_batch] == 0) actions_left.erase(action.micro_batch);
    }
  }
  return most;
}

}  // namespace heddle
