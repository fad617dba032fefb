/// What a job asks of its file system does not grow with its ranks.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

class FileCalls : public testing::Test {
 protected:
  /// Of one job, by the lines of counted_calls.cpp.
  std::map<std::string, int> calls_of(const std::string& name, int ranks, const Words& more) const {
    const Scratch own;
    const Words counting = with_counted_calls(small.folder().path(), own / "log");
    EXPECT_THAT(run(launcher(ranks) + counting + program() + small.training(name) + more), Exits(0));
    std::map<std::string, int> calls;
    for (const std::string& line : lines_of(contents(own / "log"))) ++calls[line];
    return calls;
  }

  SmallRun small;
};

TEST_F(FileCalls, RanksReadTheDatasetOnceHoweverManyStepsTheyTake) {
  const std::string reads = "read " + small.path("data/train-00000.h5");
  const int alone = calls_of("alone", 1, until_step(2)).at(reads);
  // Each rank reads its range of the offset index, and of each side's tokens.
  EXPECT_EQ(calls_of("four", 4, until_step(40)).at(reads), alone + 3 * 3);
}

TEST_F(FileCalls, NoFileOfACheckpointIsOpenedMoreOftenOnMoreRanks) {
  const auto most_opens = [&](int ranks) {
    const std::string name = "on" + std::to_string(ranks);
    small.train(name, until_step(2), ranks);
    int most = 0;
    for (const auto& [call, count] : calls_of(name, ranks, until_step(4))) {
      if (call.starts_with("open ") && call.find("/checkpoints/") != std::string::npos &&
          call.ends_with(".h5"))
        most = std::max(most, count);
    }
    return most;
  };
  const int on_two = most_opens(2);
  EXPECT_THAT(on_two, testing::AllOf(testing::Gt(0), testing::Lt(12)));
  EXPECT_EQ(most_opens(5), on_two);
}

}  // namespace
}  // namespace heddle
