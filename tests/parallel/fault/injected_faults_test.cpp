/// The watchdog and JobAbort, in jobs of three ranks that do nothing but go wrong.
#include <sys/stat.h>

#include "tests/parallel/fault/job.hpp"

namespace heddle {
namespace {

class InjectedFault : public testing::Test {
 protected:
  Outcome inject(const std::string& what, const std::string& rank) const {
    const char* other = std::getenv("HEDDLE_INJECT_FAULT");
    return Job(3, {other != nullptr ? other : HEDDLE_INJECT_FAULT, what, rank, heard}).wait();
  }

  Scratch folder;
  std::string heard = folder / "heard";
};

using SlowInjectedFault = InjectedFault;

TEST_F(InjectedFault, RanksThatAllRunOutOfMemoryGiveOneMessageAndTheListenerHearsIt) {
  const Outcome outcome = inject("exhaust", "all");
  ASSERT_THAT(outcome, FailsWithOnly("^heddle: rank [012]: out of memory$"));
  EXPECT_EQ("heddle: " + contents(heard), messages_of(outcome).front() + '\n');
}

TEST_F(InjectedFault, ARankThatFailsDuringASumReportsItsErrorAndDoesNotCrash) {
  EXPECT_THAT(inject("abandon", "1"), FailsWithOnly("^heddle: rank 1: the disk is full$"));
}

TEST_F(SlowInjectedFault, AListenerThatHangsKeepsNoProcessAlive) {
  ASSERT_EQ(mkfifo(heard.c_str(), 0600), 0);
  EXPECT_THAT(inject("freeze", "2"),
              FailsWithOnly("^heddle: rank 2 on .*rank 0 waits for a barrier in the test$"));
}

TEST_F(SlowInjectedFault, ARankThatFreezesBeforeMpiStartsEndsTheJob) {
  EXPECT_THAT(inject("freeze-first", "1"), FailsWithOnly("MPI did not start within 3 s"));
}

TEST_F(SlowInjectedFault, ARankThatFreezesAsTheJobEndsIsNamed) {
  EXPECT_THAT(inject("freeze-last", "1"),
              FailsWithOnly("^heddle: rank 1 on .*all ranks to end in shut-down"));
}

TEST_F(SlowInjectedFault, ARankWhoseCallNeverReturnsIsNamed) {
  EXPECT_THAT(inject("block", "2"),
              FailsWithOnly("^heddle: rank 2 on .*: stuck in the test for 10 s.*rank 0 waits"));
  EXPECT_THAT(contents(heard), testing::StartsWith("rank 2 on "));
}

TEST_F(SlowInjectedFault, ACallThatOutlastsTheTimeOutIsNoFault) {
  EXPECT_THAT(inject("sleep", "1"), Exits(0));
}

TEST_F(InjectedFault, HugeComputationsAreNoFault) { EXPECT_THAT(inject("compute", "1"), Exits(0)); }

TEST_F(InjectedFault, HugeWaitsForTheUserAreNoFault) { EXPECT_THAT(inject("read", "0"), Exits(0)); }

}  // namespace
}  // namespace heddle
