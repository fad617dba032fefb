#include "io/runs/run_folder.hpp"

#include <csignal>

#include "io/models/model_writer.hpp"
#include "io/runs/open_model.hpp"
#include "io/runs/run_lock.hpp"
#include "io/runs/status.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/sample_checkpoint.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Runs : public testing::Test {
 protected:
  void save(int64_t step) const {
    run_.begin(step);
    SampleCheckpoint{.step = step}.write(run_.unfinished(step));
    run_.commit(step);
  }

  void finish_at(int64_t step) const {
    write_average(std::vector{StoredModel(run_.checkpoint(step))}, run_.model_file());
  }

  /// The path that the run stands for, which standard error must name too.
  fs::path chosen() {
    testing::internal::CaptureStderr();
    fs::path path = open_model(run_.path()).path();
    said_ = testing::internal::GetCapturedStderr();
    EXPECT_THAT(said_, HasSubstr("using " + path.string()));
    return path;
  }

  Scratch scratch_;
  RunFolder run_{scratch_ / "run"};
  std::string said_;
};

TEST_F(Runs, ListOnlyCommittedStepsInNumericOrder) {
  EXPECT_THAT(run_.steps(), IsEmpty());
  for (const int step : {100, 9, 20}) save(step);
  run_.begin(200);
  for (const char* name : {"step-", "step-7.old", "step-007", "step-99999999999999999999"}) {
    fs::create_directory(run_.checkpoints() / name);
  }
  scratch_.write("run/checkpoints/step-5", "a file");
  EXPECT_THAT(run_.steps(), ElementsAre(9, 20, 100));
  EXPECT_TRUE(fs::exists(scratch_ / "run/checkpoints/step-100/index.h5"));
}

TEST_F(Runs, BeginASaveInAnEmptyFolderAndAbandonItWithoutATrace) {
  SampleCheckpoint().write(run_.unfinished(5));
  run_.begin(5);
  EXPECT_THAT(names_in(run_.unfinished(5)), IsEmpty());
  run_.abandon(5);
  EXPECT_THAT(names_in(run_.checkpoints()), IsEmpty());
}

TEST_F(Runs, NeverCommitOverACheckpoint) {
  save(5);
  const auto before = listing(run_.checkpoint(5));
  EXPECT_THAT([&] { save(5); }, Refuses<Error>("step-5"));
  EXPECT_TRUE(listing(run_.checkpoint(5)) == before);
}

TEST_F(Runs, RemoveOneCheckpointWhole) {
  for (const int step : {1, 2}) save(step);
  run_.remove(1);
  EXPECT_THAT(names_in(run_.checkpoints()), ElementsAre("step-2"));
}

TEST_F(Runs, SweepLeftoversButKeepEveryCheckpointSetAside) {
  for (int time = 0; time < 3; ++time) {
    save(5);
    run_.set_aside(5);
  }
  save(4);
  SampleCheckpoint().write(run_.unfinished(6));
  SampleCheckpoint().write(run_.checkpoints() / "removed-3");
  scratch_.write("run/model.h5.unfinished-123", "half");
  scratch_.write("run/notes.txt", "the user's");
  run_.write_config("[model]\n");
  run_.remove_leftovers();
  EXPECT_THAT(names_in(run_.checkpoints()), ElementsAre("damaged-5", "damaged-5.2", "damaged-5.3", "step-4"));
  EXPECT_THAT(names_in(run_.path()), ElementsAre("checkpoints", "config.ini", "notes.txt"));
}

TEST_F(Runs, AdmitOneJobAtATime) {
  {
    const RunLock first(run_.path());
    EXPECT_THAT([&] { const RunLock second(run_.path()); },
                Refuses<InputError>(run_.path(), "another job", std::to_string(getpid())));
  }
  EXPECT_NO_THROW(RunLock{run_.path()});
}

TEST_F(Runs, HaveALockThatFcntlSees) {
  const RunLock lock(run_.path());
  const int descriptor = open(run_.lock_file().c_str(), O_RDONLY);
  struct flock found {};
  EXPECT_EQ(fcntl(descriptor, F_GETLK, &found), 0);
  EXPECT_EQ(found.l_type, F_WRLCK);
  close(descriptor);
}

TEST_F(Runs, KeepTheirStatusFreshForOtherHostsHoweverLongAStepTakes) {
  const RunLock lock(run_.path());
  const Status status{.state = Status::State::running, .host = "elsewhere"};
  write_status(run_, status);
  fs::last_write_time(run_.status_file(), fs::file_time_type::clock::now() - 2 * status_lifetime);
  EXPECT_FALSE(is_alive(run_, status));
  const std::jthread renewal = keep_status_fresh(run_, std::chrono::milliseconds(1));
  while (!is_alive(run_, status)) std::this_thread::yield();
}

TEST_F(Runs, AreNotBlockedByADeadJob) {
  const auto die_with_the_lock = [&] {
    const RunLock lock(run_.path());
    (void)std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_with_the_lock(), testing::KilledBySignal(SIGKILL), "");
  ASSERT_TRUE(fs::exists(run_.path() / ".lock"));
  EXPECT_NO_THROW(RunLock{run_.path()});
}

TEST_F(Runs, RefuseAFolderThatCannotBeMade) {
  const fs::path out = scratch_.write("file", "") / "run";
  EXPECT_THAT([&] { const RunLock lock(out); }, Refuses<InputError>(out, "Not a directory"));
}

TEST_F(Runs, StandForTheirModelUntilACheckpointIsNewer) {
  for (const int step : {5, 10}) save(step);
  EXPECT_EQ(chosen(), run_.checkpoint(10));
  finish_at(10);
  EXPECT_EQ(chosen(), run_.model_file());
  save(15);
  EXPECT_EQ(chosen(), run_.checkpoint(15));
  fs::remove_all(run_.checkpoints());
  EXPECT_EQ(chosen(), run_.model_file());
}

TEST_F(Runs, GiveTheCheckpointThatWasTheBestOnOpeningThoughTheLinkMoves) {
  for (const int step : {5, 10}) save(step);
  run_.link_best(5);
  const StoredModel model(run_.best_link() / "");
  run_.link_best(10);
  EXPECT_EQ(model.path(), run_.checkpoint(5));
  EXPECT_EQ(open_model(run_.best_link()).step(), 10);
}

TEST_F(Runs, SkipWhatIsDamagedAndSaySo) {
  for (const int step : {5, 10, 15}) save(step);
  finish_at(10);
  flip_bit(run_.checkpoint(15) / "rank-00001.h5", 100);
  EXPECT_EQ(chosen(), run_.model_file());
  EXPECT_THAT(said_, HasSubstr("step-15/rank-00001.h5"));
  fs::resize_file(run_.model_file(), 1000);
  EXPECT_EQ(chosen(), run_.checkpoint(10));
  for (const int step : {5, 10}) fs::remove(run_.checkpoint(step) / "index.h5");
  EXPECT_THAT([&] { open_model(run_.path()); }, Refuses<InputError>(run_.path(), "no whole"));
}

TEST_F(Runs, DoNotStandInForADamagedCheckpointThatIsNamed) {
  for (const int step : {5, 10}) save(step);
  EXPECT_EQ(open_model(run_.checkpoint(5)).step(), 5);
  flip_bit(run_.checkpoint(10) / "rank-00001.h5", 100);
  EXPECT_THAT([&] { open_model(run_.checkpoint(10)); }, Refuses<InputError>("rank-00001.h5"));
}

}  // namespace
}  // namespace heddle
