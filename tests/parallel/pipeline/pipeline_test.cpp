#include <map>
#include <numeric>

#include "parallel/core/messages.hpp"
#include "parallel/pipeline/cuts.hpp"
#include "parallel/pipeline/simulator.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using enum Action::Kind;

using enum ScheduleKind;

struct Pipeline {
  ScheduleKind kind;
  int stages;
  std::vector<ChunkCost> chunks;
  int micro_batches;
  double message = 0;

  std::vector<Schedule> schedules() const { return make_schedules(kind, stages, chunks, micro_batches); }

  double duration(Action action) const {
    const ChunkCost& cost = chunks[action.chunk];
    if (action.kind == forward) return cost.forward;
    if (action.kind == backward) return cost.backward + (kind == zero_bubble ? 0 : cost.weights);
    return action.kind == weights ? cost.weights : message;
  }

  double seconds(Transfers transfers = Transfers::overlapped) const {
    return std::ranges::max(
        simulate(schedules(), transfers, [&](Action action) { return duration(action); }));
  }
};

/// A micro-batch takes a stage 2 forward, 2 backward and 2 for the weights.
Pipeline even(ScheduleKind kind, int stages, int micro_batches) {
  const double cost = kind == interleaved ? 1 : 2;
  return {kind, stages, std::vector(kind == interleaved ? 2 * stages : stages, ChunkCost{cost, cost, cost}),
          micro_batches};
}

/// Costs may be zero, as the embedding's are.
std::vector<ChunkCost> any_costs(size_t chunks) {
  const auto cost = [] { return static_cast<double>(*rc::gen::resize(100, rc::gen::inRange(0, 10))); };
  std::vector<ChunkCost> costs(chunks);
  for (ChunkCost& chunk : costs) chunk = {cost(), cost(), cost()};
  return costs;
}

Pipeline any_pipeline() {
  const auto below = [](int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); };
  const ScheduleKind kind =
      *rc::gen::element(one_forward_one_backward, interleaved, zero_bubble, forward_only);
  const int stages = 1 + below(12);
  const bool chunked = stages > 1 && (kind == interleaved || kind == forward_only);
  return {kind, stages, any_costs(stages * (chunked ? 1 + below(4) : 1)), below(50),
          static_cast<double>(below(3))};
}

RC_GTEST_PROP(Schedule, NoneDeadlocksEvenIfEveryTransferBlocksAndTheCostsWereWrong, ()) {
  Pipeline pipeline = any_pipeline();
  const std::vector<Schedule> schedules = pipeline.schedules();
  pipeline.chunks = any_costs(pipeline.chunks.size());
  const auto duration = [&](Action action) { return pipeline.duration(action); };
  RC_ASSERT(std::ranges::max(simulate(schedules, Transfers::overlapped, duration)) <=
            std::ranges::max(simulate(schedules, Transfers::blocking, duration)));
}

/// Gradients are then summed in one order, whatever the schedule.
RC_GTEST_PROP(Schedule, DoesEachKindOfWorkOnceForEachMicroBatchInTheirOrder, ()) {
  const Pipeline pipeline = any_pipeline();
  std::map<std::pair<int, Action::Kind>, int64_t> done;
  int stage = 0;
  for (const Schedule& schedule : pipeline.schedules()) {
    for (const Action& action : schedule) {
      RC_ASSERT(action.chunk % pipeline.stages == stage);
      const int64_t expected = done[{action.chunk, action.kind}]++;
      RC_ASSERT(action.micro_batch == expected);
    }
    ++stage;
  }
  for (int chunk = 0; chunk < std::ssize(pipeline.chunks); ++chunk) {
    const auto count = [&](Action::Kind kind) { return done[{chunk, kind}]; };
    RC_ASSERT(count(forward) == pipeline.micro_batches);
    RC_ASSERT(count(backward) == (pipeline.kind == forward_only ? 0 : pipeline.micro_batches));
    RC_ASSERT(count(weights) == (pipeline.kind == zero_bubble ? pipeline.micro_batches : 0));
  }
}

RC_GTEST_PROP(Schedule, HoldsABoundedNumberOfMicroBatches, ()) {
  const Pipeline pipeline = any_pipeline();
  const std::vector<Schedule> schedules = pipeline.schedules();
  for (int chunk = 0; chunk < std::ssize(pipeline.chunks); ++chunk) {
    const InFlight most = most_in_flight(schedules[chunk % pipeline.stages], chunk);
    if (pipeline.kind == one_forward_one_backward) {
      RC_ASSERT(most.computing == std::min(pipeline.micro_batches, pipeline.stages - chunk));
    }
    RC_ASSERT(most.computing <=
              (pipeline.kind == interleaved ? 2 * pipeline.stages : 2 * pipeline.stages - 1));
    RC_ASSERT(most.in_all <= 4 * pipeline.stages);
  }
}

TEST(Schedule, TheBubblesAreTheKnownOnes) {
  for (int stages = 2; stages <= 9; ++stages) {
    for (int count = stages; count <= 5 * stages; count += stages) {
      const auto bubble = [&](ScheduleKind kind) { return even(kind, stages, count).seconds() - 6 * count; };
      EXPECT_EQ(bubble(one_forward_one_backward), 6 * (stages - 1)) << stages << " " << count;
      EXPECT_EQ(bubble(interleaved), 3 * (stages - 1)) << stages << " " << count;
      // What is left is the first micro-batch's way to the last stage.
      EXPECT_EQ(bubble(zero_bubble), 2 * (stages - 1)) << stages << " " << count;
      EXPECT_EQ(even(forward_only, stages, count).seconds(), 2 * (count + stages - 1));
    }
  }
}

TEST(Schedule, ZeroBubbleHidesEveryMessageButThoseThatFillThePipeline) {
  Pipeline pipeline = even(zero_bubble, 4, 40);
  const double without = pipeline.seconds();
  pipeline.message = 0.5;
  EXPECT_EQ(pipeline.seconds(), without + 3 * pipeline.message);
  EXPECT_GT(pipeline.seconds(Transfers::blocking), without + 40 * pipeline.message);
}

TEST(Simulator, FindsADeadlockAndAMessageTakenForAnother) {
  const auto play = [](const std::vector<Schedule>& schedules, Transfers transfers) {
    return [=] { simulate(schedules, transfers, [](Action) { return 1; }); };
  };
  const std::vector<Schedule> both_send{
      {{forward, 0, 0}, {send_states, 0, 0}, {forward, 1, 0}, {send_states, 1, 0}, {receive_gradients, 0, 0}},
      {{receive_states, 0, 1},
       {forward, 0, 1},
       {backward, 0, 1},
       {send_gradients, 0, 1},
       {receive_states, 1, 1}}};
  EXPECT_THAT(play(both_send, Transfers::blocking), Refuses<Error>("deadlock"));
  EXPECT_NO_THROW(play(both_send, Transfers::overlapped)());
  const std::vector<Schedule> crossed{{{forward, 0, 0}, {send_states, 0, 0}}, {{receive_states, 1, 1}}};
  EXPECT_THAT(play(crossed, Transfers::blocking), Refuses<Error>("expects 1"));
}

double least_slowest(std::span<const double> costs, size_t stages) {
  if (stages == 1) return std::reduce(costs.begin(), costs.end());
  double best = 1e300;
  for (size_t first = 1; first + stages - 1 <= costs.size(); ++first) {
    best = std::min(best, std::max(least_slowest(costs.first(first), 1),
                                   least_slowest(costs.subspan(first), stages - 1)));
  }
  return best;
}

RC_GTEST_PROP(Cuts, AreAsGoodAsTheBestOfAllPossibleOnes, ()) {
  std::vector<double> costs(*rc::gen::inRange(1, 11));
  for (double& cost : costs) cost = *rc::gen::inRange(0, 50);
  const int stages = *rc::gen::inRange(1, static_cast<int>(costs.size()) + 1);
  double slowest = 0;
  int64_t next = 0;
  for (const Range range : cut_by_cost(costs, stages)) {
    RC_ASSERT(!range.empty() && range.begin == next);
    next = range.end;
    slowest = std::max(slowest, std::reduce(costs.begin() + range.begin, costs.begin() + range.end));
  }
  RC_ASSERT(next == std::ssize(costs));
  RC_ASSERT(slowest == least_slowest(costs, stages));
}

TEST(Cuts, OfInterleavedChunksEvenOutTheStagesAndNotTheChunks) {
  const std::vector<double> costs{0, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 18};
  std::array<double, 2> stages{};
  int64_t next = 0;
  size_t chunk = 0;
  for (const Range range : cut_by_cost(costs, 2, 2)) {
    ASSERT_TRUE(!range.empty() && range.begin == std::exchange(next, range.end));
    stages[chunk++ % 2] += std::reduce(costs.begin() + range.begin, costs.begin() + range.end);
  }
  EXPECT_EQ(chunk, 4);
  EXPECT_THAT(stages, testing::ElementsAre(30, 30));
}

}  // namespace
}  // namespace heddle
