#include "io/runs/run_lock.hpp"

#include <unistd.h>

#include <array>
#include <thread>

#include "parallel/core/host.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr std::chrono::milliseconds between_tries{50};

File open_lock(const RunFolder& run) {
  make_writable_folder(run.path());
  try {
    return {run.lock_file(), File::Mode::update};
  } catch (const Error& error) {
    throw InputError("{}", error.what());
  }
}

}  // namespace

RunLock::RunLock(const fs::path& folder, std::chrono::milliseconds patience)
    : file_(open_lock(RunFolder(folder))) {
  File::Lock lock = file_.try_lock();
  for (; lock == File::Lock::held_by_another && patience.count() > 0; patience -= between_tries) {
    std::this_thread::sleep_for(between_tries);
    lock = file_.try_lock();
  }
  if (lock == File::Lock::held_by_another) {
    std::array<char, 512> holder{};
    throw InputError("{} is in use by another job ({}); wait for it to end, or choose another --out",
                     folder.string(), file_.read(holder));
  }
  if (lock == File::Lock::unsupported) {
    warn("the file system of {} has no locks, so a second job there would go unnoticed", folder.string());
  }
  file_.truncate(0);
  file_.write(fmt::format("process {} on {}", getpid(), host_name()));
}

File::Lock RunLock::probe(const RunFolder& run) {
  if (access(run.lock_file().c_str(), R_OK) != 0) return File::Lock::unsupported;
  return File(run.lock_file(), File::Mode::read).try_lock();
}

}  // namespace heddle
