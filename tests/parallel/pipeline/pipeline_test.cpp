#include <numeric>

#include "parallel/core/messages.hpp"
#include "parallel/pipeline/cuts.hpp"
#include "parallel/pipeline/simulator.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using enum Action::Kind;

std::vector<Schedule> for_all_stages(Schedule (*make)(int, int, int64_t), int stages, int micro_batches) {
  std::vector<Schedule> schedules(stages);
  for (int stage = 0; stage < stages; ++stage) schedules[stage] = make(stages, stage, micro_batches);
  return schedules;
}

double usual_duration(int, Action action) { return action.kind == forward ? 1 : 2; }

TEST(Schedule, NoneDeadlocksWithBlockingSendsAndTheBubbleIsTheKnownOne) {
  for (int stages = 1; stages <= 9; ++stages) {
    for (int count = 0; count <= 20; ++count) {
      const int slots = count == 0 ? 0 : count + stages - 1;
      EXPECT_EQ(simulate(for_all_stages(one_forward_one_backward, stages, count), usual_duration), 3 * slots)
          << stages << " " << count;
      EXPECT_EQ(simulate(for_all_stages(forward_only, stages, count), usual_duration), slots)
          << stages << " " << count;
    }
  }
}

TEST(Schedule, OneForwardOneBackwardHoldsNoMoreMicroBatchesThanThereAreStages) {
  for (int stages = 1; stages <= 9; ++stages) {
    for (int stage = 0; stage < stages; ++stage) {
      // A stage also holds the one that is arriving while it sends another's gradients.
      const int expected = stage == 0 ? stages : stages - stage + 1;
      EXPECT_EQ(most_in_flight(one_forward_one_backward(stages, stage, 2 * stages)), expected);
      EXPECT_EQ(most_in_flight(one_forward_one_backward(stages, stage, 50)), expected);
    }
  }
}

TEST(Simulator, FindsADeadlockAndAMessageTakenForAnother) {
  const std::vector<Schedule> both_send{{{send_states, 1}, {forward, 2}, {receive_gradients, 0}},
                                        {{send_gradients, 0}, {forward, 0}, {receive_states, 1}}};
  EXPECT_THAT([&] { simulate(both_send, usual_duration); }, Refuses<Error>("deadlock"));
  const std::vector<Schedule> crossed{{{send_states, 0}, {send_states, 1}},
                                      {{receive_states, 1}, {receive_states, 0}}};
  EXPECT_THAT([&] { simulate(crossed, usual_duration); }, Refuses<Error>("expects 1"));
}

double least_dearest(std::span<const double> costs, size_t stages) {
  if (stages == 1) return std::reduce(costs.begin(), costs.end());
  double best = 1e300;
  for (size_t first = 1; first + stages - 1 <= costs.size(); ++first) {
    best = std::min(best, std::max(least_dearest(costs.first(first), 1),
                                   least_dearest(costs.subspan(first), stages - 1)));
  }
  return best;
}

RC_GTEST_PROP(Cuts, AreAsGoodAsTheBestOfAllPossibleOnes, ()) {
  std::vector<double> costs(*rc::gen::inRange(1, 11));
  for (double& cost : costs) cost = *rc::gen::inRange(0, 50);
  const int stages = *rc::gen::inRange(1, static_cast<int>(costs.size()) + 1);
  double dearest = 0;
  int64_t next = 0;
  for (const Range run : cut_by_cost(costs, stages)) {
    RC_ASSERT(!run.empty() && run.begin == next);
    next = run.end;
    dearest = std::max(dearest, std::reduce(costs.begin() + run.begin, costs.begin() + run.end));
  }
  RC_ASSERT(next == std::ssize(costs));
  RC_ASSERT(dearest == least_dearest(costs, stages));
}

}  // namespace
}  // namespace heddle
