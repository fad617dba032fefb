/// The watchdog and the alarm, in jobs of three ranks that do nothing but go wrong.
#include <sys/stat.h>

#include "tests/parallel/fault/job.hpp"

namespace heddle {
namespace {

class Mishap : public testing::Test {
 protected:
  Outcome suffer(const std::string& what, const std::string& rank) const {
    return Job(3, {HEDDLE_MISHAP, what, rank, heard}).wait();
  }

  Scratch folder;
  std::string heard = folder / "heard";
};

using SlowMishap = Mishap;

TEST_F(Mishap, RanksThatAllRunOutOfMemoryGiveOneMessageAndTheListenerHearsIt) {
  const Outcome outcome = suffer("exhaust", "all");
  ASSERT_THAT(outcome, FailsWithOnly("^heddle: rank [012]: out of memory$"));
  EXPECT_EQ("heddle: " + contents(heard), messages_of(outcome).front() + '\n');
}

TEST_F(SlowMishap, AListenerThatHangsKeepsNoProcessAlive) {
  ASSERT_EQ(mkfifo(heard.c_str(), 0600), 0);
  EXPECT_THAT(suffer("freeze", "2"),
              FailsWithOnly("^heddle: rank 2 on .*rank 0 waits for a barrier in the test$"));
}

TEST_F(SlowMishap, ARankThatFreezesBeforeMpiStartsEndsTheJob) {
  EXPECT_THAT(suffer("freeze-first", "1"), FailsWithOnly("MPI did not start within 3 s"));
}

TEST_F(SlowMishap, ARankThatFreezesAsTheJobEndsIsNamed) {
  EXPECT_THAT(suffer("freeze-last", "1"),
              FailsWithOnly("^heddle: rank 1 on .*all ranks to end in shut-down"));
}

TEST_F(SlowMishap, ARankWhoseCallNeverReturnsIsNamed) {
  EXPECT_THAT(suffer("block", "2"),
              FailsWithOnly("^heddle: rank 2 on .*: stuck in the test for 10 s.*rank 0 waits"));
  EXPECT_THAT(contents(heard), testing::StartsWith("rank 2 on "));
}

TEST_F(SlowMishap, ACallThatOutlastsTheTimeOutIsNoFault) { EXPECT_THAT(suffer("sleep", "1"), Exits(0)); }

TEST_F(Mishap, HugeComputationsAreNoFault) { EXPECT_THAT(suffer("compute", "1"), Exits(0)); }

TEST_F(Mishap, HugeWaitsForTheUserAreNoFault) { EXPECT_THAT(suffer("read", "0"), Exits(0)); }

}  // namespace
}  // namespace heddle
