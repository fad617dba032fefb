#include "io/runs/retention.hpp"

#include <gmock/gmock.h>

#include "tests/support/property.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Steps = std::vector<int64_t>;

TEST(AveragedSteps, AreTheLastAndTheLatestMultiplesBelowIt) {
  const Retention three{.every = 10, .average = 3};
  EXPECT_THAT(averaged_steps(Steps{10, 20, 27, 30, 33, 35}, three), ElementsAre(20, 30, 35));
  EXPECT_THAT(averaged_steps(Steps{10, 20, 30, 40}, three), ElementsAre(20, 30, 40));
  EXPECT_THAT(averaged_steps(Steps{3, 10, 12}, three), ElementsAre(10, 12));
  EXPECT_THAT(averaged_steps(Steps{10, 40, 50}, three), ElementsAre(40, 50));
  EXPECT_THAT(averaged_steps(Steps{}, three), IsEmpty());
  EXPECT_THAT(averaged_steps(Steps{10, 20}, {.every = 0, .average = 3}), ElementsAre(20));
}

TEST(PrunableSteps, AreAllButTheNewestAndTheAveraged) {
  const Steps steps{10, 20, 27, 30, 33, 35};
  EXPECT_THAT(prunable_steps(steps, {.every = 10, .keep = 2, .average = 3}), ElementsAre(10, 27));
  EXPECT_THAT(prunable_steps(steps, {.every = 10, .keep = 0}), ElementsAre(10, 20, 27, 30, 33));
  EXPECT_THAT(prunable_steps(steps, {.every = 10, .keep = 7}), IsEmpty());
}

TEST(PrunableSteps, AreNeverTheBestAMilestoneOrWhatAnEarlyEndWouldAverage) {
  const Steps steps{10, 20, 25, 27, 30, 40, 50};
  const Retention two{.every = 10, .keep = 1, .average = 2};
  EXPECT_THAT(prunable_steps(steps, two, {.best = 27, .milestones = {10}}), ElementsAre(20, 25, 30));
  EXPECT_THAT(prunable_steps(steps, two, {.best = 27, .may_end_at_best = true}), ElementsAre(10, 25, 30));
}

RC_GTEST_PROP(Pruning, NeverChangesWhatIsAveragedWhereverTrainingEnds, ()) {
  const Retention retention{*rc::gen::inRange(1, 8), *rc::gen::inRange(1, 5), *rc::gen::inRange(1, 7)};
  Steps saved;
  Steps kept;
  for (int64_t step = 1; step <= 60; ++step) {
    const bool forced = *rc::gen::arbitrary<bool>();
    if (step % retention.every != 0 && !forced) continue;
    saved.push_back(step);
    kept.push_back(step);
    for (const int64_t old : prunable_steps(kept, retention)) std::erase(kept, old);

    Steps due{step};
    for (int64_t earlier = step - 1; earlier > 0 && std::ssize(due) < retention.average; --earlier) {
      if (earlier % retention.every == 0) due.insert(due.begin(), earlier);
    }
    RC_ASSERT(averaged_steps(kept, retention) == due);
    const int64_t newest = std::min(retention.keep, std::ssize(saved));
    RC_ASSERT(std::ranges::includes(kept, std::span(saved).last(newest)));
    RC_ASSERT(std::ssize(kept) < retention.keep + retention.average);
  }
}

}  // namespace
}  // namespace heddle
