#include "io/runs/run_lock.hpp"

#include <unistd.h>

#include <array>
#include <thread>

#include "parallel/core/host.hpp"

namespace heddle {

namespace {

constexpr std::chrono::milliseconds between_attempts{50};

File open_lock(const RunFolder& run) {
  make_writable_folder(run.path());
  try {
    return {run.lock_file(), File::Mode::update};
  } catch (const Error& error) {
    throw InputError("{}", error.what());
  }
}

}  // namespace

InputError in_use(const fs::path& folder, std::string_view holder) {
  return InputError("{} is in use by another job ({}); wait for it to end, or choose another --out",
                    folder.string(), holder);
}

RunLock::RunLock(const fs::path& folder, std::chrono::milliseconds timeout)
    : file_(open_lock(RunFolder(folder))) {
  File::Lock lock = file_.try_lock();
  for (; lock == File::Lock::held_by_another && timeout.count() > 0; timeout -= between_attempts) {
    std::this_thread::sleep_for(between_attempts);
    lock = file_.try_lock();
  }
  std::array<char, 512> opening{};
  const std::string_view holder = file_.read(opening);
  if (lock == File::Lock::held_by_another) throw in_use(folder, holder);
  if (!holder.empty() && !holder.starts_with("process ") && holder.front() != '\0')
    throw InputError("{} was not written by heddle; choose another --out",
                     RunFolder(folder).lock_file().string());

  write_file(RunFolder(folder).lock_file(), fmt::format("process {} on {}", getpid(), host_name()));
}

File::Lock RunLock::probe(const RunFolder& run) {
  if (access(run.lock_file().c_str(), R_OK) != 0) return File::Lock::unsupported;
  return File(run.lock_file(), File::Mode::read).try_lock();
}

}  // namespace heddle
