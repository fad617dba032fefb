#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>

#include "io/runs/run_lock.hpp"
#include "tests/support/sample_checkpoint.hpp"
#include "tests/support/scratch.hpp"

namespace {
bool locks_fail = false;
}

/// Takes the place of the C library's, for HDF5 too.
extern "C" int flock(int fd, int operation) noexcept {
  if (!locks_fail) return static_cast<int>(syscall(SYS_flock, fd, operation));
  errno = ENOLCK;
  return -1;
}

extern "C" int fcntl(int fd, int cmd, ...) {
  va_list rest;
  va_start(rest, cmd);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (!locks_fail || cmd != F_OFD_SETLK) return static_cast<int>(syscall(SYS_fcntl, fd, cmd, argument));
  errno = ENOLCK;
  return -1;
}

namespace heddle {
namespace {

class WithoutLocks : public testing::Test {
 protected:
  WithoutLocks() { locks_fail = true; }
  ~WithoutLocks() override { locks_fail = false; }

  Scratch scratch_;
};

TEST_F(WithoutLocks, ARunStillSavesAndLoads) {
  const RunLock lock(scratch_.path());
  EXPECT_EQ(RunLock::probe(RunFolder(scratch_.path())), File::Lock::unsupported);
  const TensorShard bias = whole("layer/bias", {7});
  EXPECT_EQ(values_in(StoredModel(SampleCheckpoint().write(scratch_ / "saved")), bias), sample_values(bias));
}

}  // namespace
}  // namespace heddle
