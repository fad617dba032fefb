#include "io/runs/run_folder.hpp"

#include <charconv>
#include <iomanip>
#include <sstream>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr const char* translations_folder = "validation";
constexpr const char* next_best_link = ".best";

// The names in checkpoints/ are one of these and a step.
constexpr std::string_view finished = "step-";
constexpr std::string_view being_written = "unfinished-";
constexpr std::string_view being_removed = "removed-";
constexpr std::string_view damaged = "damaged-";
constexpr std::string_view cooled = "cooled-";

std::string name_of(std::string_view state, int64_t step) { return fmt::format("{}{}", state, step); }

/// The step that a name begins with, or 0.
int64_t step_in(const std::string& name, std::string_view state) {
  int64_t step = 0;
  if (name.starts_with(state)) std::from_chars(name.data() + state.size(), name.data() + name.size(), step);
  return step;
}

/// Of step-N.txt and step-N.SET.txt, or of a staged copy of one. Any other name gives -1.
int64_t step_of_translations(const std::string& name) {
  const int64_t step = step_in(name, finished);
  const bool is_text = name.ends_with(".txt") || name.find(".txt.unfinished-") != std::string::npos;
  return is_text && name.starts_with(name_of(finished, step) + '.') ? step : -1;
}

/// The steps of the sub-folders that are in this state, ascending.
std::vector<int64_t> steps_in(const fs::path& folder, std::string_view state) {
  std::vector<int64_t> steps;
  if (!fs::is_directory(folder)) return steps;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    const int64_t step = step_in(name, state);
    if (name == name_of(state, step) && entry.is_directory()) steps.push_back(step);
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

}  // namespace

fs::path RunFolder::checkpoint(int64_t step) const { return checkpoints() / name_of(finished, step); }
fs::path RunFolder::unfinished(int64_t step) const { return checkpoints() / name_of(being_written, step); }

bool RunFolder::exists() const {
  return fs::exists(checkpoints()) || fs::exists(config_file()) || fs::exists(model_file());
}

bool RunFolder::manages(const fs::path& path) {
  const RunFolder run("");
  for (const fs::path& own :
       {run.config_file(), run.metrics_file(), run.model_file(), run.status_file(), run.origin_file(),
        run.overview_file(), run.data_paths_file(), run.stop_file(), run.lock_file(), run.best_link(),
        run.validation_pairs(), fs::path(next_best_link)}) {
    if (path == own) return true;
  }
  if (std::distance(path.begin(), path.end()) < 2) return false;
  const fs::path folder = *path.begin();
  const std::string name = *std::next(path.begin());
  if (folder == translations_folder) return step_of_translations(name) >= 0;
  return folder == run.checkpoints() &&
         std::ranges::any_of(std::array{finished, being_written, being_removed}, [&](std::string_view state) {
           return name == name_of(state, step_in(name, state));
         });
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
  const fs::path renamed = checkpoints() / name_of(being_removed, step);
  discard(renamed);
  rename_durably(checkpoint(step), renamed);
  discard(renamed);
}

fs::path RunFolder::set_aside(int64_t step, Aside why) const {
  fs::path aside = checkpoints() / name_of(why == Aside::damaged ? damaged : cooled, step);
  for (int copy = 2; fs::exists(aside); ++copy) aside.replace_extension(std::to_string(copy));
  rename_durably(checkpoint(step), aside);
  return aside;
}

void RunFolder::link_best(int64_t step) const {
  if (fs::exists(best_link()) && !fs::is_symlink(best_link())) {
    throw Error("{} is no link, and so is not kept up to date; move it away", best_link().string());
  }
  if (!fs::exists(checkpoint(step))) return discard(best_link());
  const fs::path fresh = path_ / next_best_link;
  fs::remove(fresh);
  fs::create_directory_symlink(checkpoints().filename() / checkpoint(step).filename(), fresh);
  fs::rename(fresh, best_link());
}

void RunFolder::remove_leftovers() const {
  for (const std::string_view state : {being_written, being_removed}) {
    for (const int64_t step : steps_in(checkpoints(), state)) discard(checkpoints() / name_of(state, step));
  }
  for (const fs::path& file : {model_file(), config_file(), metrics_file(), status_file(), origin_file(),
                               overview_file(), data_paths_file()})
    StagedFile::remove_leftovers(file);
}

void RunFolder::remove_if_unused() const {
  std::error_code error;
  if (fs::exists(config_file(), error) || !fs::remove(checkpoints(), error)) return;
  fs::remove(lock_file(), error);
  fs::remove(path_, error);
}

void RunFolder::write_data_paths(std::span<const fs::path> datasets) const {
  std::ostringstream lines;
  for (const fs::path& dataset : datasets)
    lines << "--data " << fs::absolute(dataset) << ' ' << fs::relative(dataset, path_) << '\n';
  write_atomically(data_paths_file(), lines.str());
}

std::vector<fs::path> RunFolder::read_data_paths() const {
  std::vector<fs::path> datasets;
  if (!fs::is_regular_file(data_paths_file())) return datasets;
  std::istringstream lines(read_file(data_paths_file(), 1 << 24));
  for (fs::path flag, full, near; lines >> flag >> full >> near && flag == "--data";) {
    if (fs::exists(datasets.emplace_back(fs::exists(full) ? full : path_ / near))) continue;
    throw InputError("the dataset of {} is no longer at {}; give its new place as --data", path_.string(),
                     full.string());
  }
  return datasets;
}

fs::path RunFolder::translations(int64_t step, const std::string& set) const {
  return path_ / translations_folder / (name_of(finished, step) + (set.empty() ? "" : '.' + set) + ".txt");
}

fs::path RunFolder::validation_pairs() const { return path_ / translations_folder / "pairs.json"; }

void RunFolder::write_translations(int64_t step, const std::string& set, std::string_view text) const {
  fs::create_directories(path_ / translations_folder);
  write_atomically(translations(step, set), text);
}

void RunFolder::remove_translations_after(int64_t step) const {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / translations_folder, absent)) {
    if (step_of_translations(entry.path().filename()) > step) discard(entry);
  }
}

}  // namespace heddle
