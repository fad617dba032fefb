#include "io/runs/run_folder.hpp"

#include <unistd.h>

#include <array>
#include <charconv>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr const char* lock_file = ".lock";

// The names in checkpoints/ are one of these and a step.
constexpr std::string_view finished = "step-";
constexpr std::string_view being_written = "unfinished-";
constexpr std::string_view being_removed = "removed-";
constexpr std::string_view damaged = "damaged-";

std::string name_of(std::string_view state, int64_t step) { return fmt::format("{}{}", state, step); }

/// The steps of the sub-folders that are in this state, ascending.
std::vector<int64_t> steps_in(const fs::path& folder, std::string_view state) {
  std::vector<int64_t> steps;
  if (!fs::is_directory(folder)) return steps;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(state) || !entry.is_directory()) continue;
    int64_t step = 0;
    std::from_chars(name.data() + state.size(), name.data() + name.size(), step);
    if (name == name_of(state, step)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

/// What is left costs only room, and NFS keeps a folder while anyone reads from it, so a failure ends no run.
void discard(const fs::path& leftover) {
  std::error_code error;
  fs::remove_all(leftover, error);
  if (error) warn("cannot remove {}: {}", leftover.string(), error.message());
}

File open_lock(const fs::path& folder) {
  make_writable_folder(folder);
  make_writable_folder(RunFolder(folder).checkpoints());
  try {
    return {folder / lock_file, File::Mode::update};
  } catch (const Error& error) {
    throw InputError("{}", error.what());
  }
}

std::string this_process() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}", getpid(), host.data());
}

}  // namespace

fs::path RunFolder::checkpoint(int64_t step) const { return checkpoints() / name_of(finished, step); }
fs::path RunFolder::unfinished(int64_t step) const { return checkpoints() / name_of(being_written, step); }

bool RunFolder::exists() const {
  return fs::exists(checkpoints()) || fs::exists(config_file()) || fs::exists(model_file());
}

std::vector<int64_t> RunFolder::steps() const { return steps_in(checkpoints(), finished); }

void RunFolder::begin(int64_t step) const {
  std::error_code error;
  fs::remove_all(unfinished(step), error);
  if (!error) fs::create_directories(unfinished(step), error);
  if (error) throw Error("cannot make {}: {}", unfinished(step).string(), error.message());
}

void RunFolder::commit(int64_t step) const {
  sync_to_disk(path_);
  rename_durably(unfinished(step), checkpoint(step));
}

void RunFolder::abandon(int64_t step) const { discard(unfinished(step)); }

void RunFolder::remove(int64_t step) const {
  const fs::path doomed = checkpoints() / name_of(being_removed, step);
  discard(doomed);
  rename_durably(checkpoint(step), doomed);
  discard(doomed);
}

fs::path RunFolder::set_aside(int64_t step) const {
  fs::path aside = checkpoints() / name_of(damaged, step);
  for (int copy = 2; fs::exists(aside); ++copy) aside.replace_extension(std::to_string(copy));
  rename_durably(checkpoint(step), aside);
  return aside;
}

void RunFolder::sweep() const {
  for (const std::string_view state : {being_written, being_removed}) {
    for (const int64_t step : steps_in(checkpoints(), state)) discard(checkpoints() / name_of(state, step));
  }
  Draft::sweep(model_file());
  Draft::sweep(config_file());
}

void RunFolder::remove_if_unused() const {
  std::error_code error;
  if (fs::exists(config_file(), error) || !fs::remove(checkpoints(), error)) return;
  fs::remove(path_ / lock_file, error);
  fs::remove(path_, error);
}

RunLock::RunLock(const fs::path& folder) : file_(open_lock(folder)) {
  const File::Lock lock = file_.try_lock();
  if (lock == File::Lock::held_by_another) {
    std::array<char, 512> holder{};
    throw InputError("{} is in use by another job ({}); wait for it to end, or choose another --out",
                     folder.string(), file_.read(holder));
  }
  if (lock == File::Lock::unsupported) {
    warn("the file system of {} has no locks, so a second job there would go unnoticed", folder.string());
  }
  file_.truncate(0);
  file_.write(this_process());
}

}  // namespace heddle
