#include "launch/outputs/output_path.hpp"

#include "io/data/cleaning.hpp"
#include "io/data/dataset_files.hpp"
#include "io/models/model_files.hpp"
#include "io/text/unicode.hpp"
#include "launch/experiments/sweep_folder.hpp"
#include "launch/settings/config_file.hpp"
#include "model/exchange/exchange.hpp"
#include "trainer/run/trace.hpp"

namespace heddle {

namespace {

/// The first bytes of a regular file, and nothing of anything else.
std::string opening_of(const fs::path& file) {
  std::vector<char> bytes(1 << 16);
  return fs::is_regular_file(file) ? std::string(File(file, File::Mode::read).read(bytes)) : "";
}

/// Text in any encoding. A model that has learned little writes control characters, but as valid UTF-8.
bool is_text(const std::string& opening) {
  if (opening.starts_with("\xFF\xFE") || opening.starts_with("\xFE\xFF")) return true;
  const auto is_control = [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; };
  const std::string lines = opening.substr(0, opening.rfind('\n'));
  constexpr size_t tar_mark = 257;
  return std::ranges::none_of(opening, is_control) ||
         (utf8(code_points(lines)) == lines && opening.find("ustar") != tar_mark);
}

bool is_checkpoint(const fs::path& folder) { return has_embedded_checksum(folder / checkpoint_index_file); }

bool has_own_config(const RunFolder& run) { return is_run_config(opening_of(run.config_file())); }

/// By what it holds, and not by names alone: a folder of the user's may have a config.ini or checkpoints.
bool has_saved(const RunFolder& run) {
  return std::ranges::any_of(run.steps(), [&](int64_t step) { return is_checkpoint(run.checkpoint(step)); });
}

bool is_run(const RunFolder& run) {
  return has_saved(run) ||
         (has_own_config(run) && (fs::exists(run.checkpoints()) || fs::exists(run.metrics_file())));
}

/// What `folder` is, if the path within it is one of its own files.
std::string_view owner_of(const fs::path& folder, const fs::path& within) {
  const std::string name = within;
  const auto is_shard = [&](const char* start) { return name.starts_with(start) && name.ends_with(".h5"); };
  if ((name == checkpoint_index_file || is_shard("rank-")) && is_checkpoint(folder)) return "checkpoint";
  const bool of_a_dataset = name == DatasetIndex::file || name == DatasetIndex::vocabulary_file ||
                            name == DropList::file || is_shard("train-") || is_shard("valid-");
  if (of_a_dataset && has_embedded_checksum(folder / DatasetIndex::file)) return "dataset";
  const RunFolder run(folder);
  const bool of_a_job =
      name.starts_with("events.out.tfevents.") ||
      (folder / *within.begin() == run.submissions() && fs::is_regular_file(folder / within));
  if ((RunFolder::manages(within) || of_a_job) && is_run(run)) return "run";
  const SweepFolder sweep(folder);
  if ((folder / within == sweep.list_file() || folder / within == sweep.results_file()) && sweep.exists())
    return "sweep";
  return "";
}

/// Links are followed, since writing follows them.
void refuse_managed_path(std::string_view flag, const fs::path& given) {
  const fs::path path = full_path(fs::weakly_canonical(full_path(given)));
  for (fs::path folder = path; folder.has_relative_path();) {
    folder = folder.parent_path();
    const std::string_view owner = owner_of(folder, path.lexically_relative(folder));
    if (owner.empty()) continue;
    throw InputError("{} {} would overwrite a file of the {} {}; choose another name", flag, given.string(),
                     owner, folder.string());
  }
}

/// Whether a job that saved nothing may have left this, as far as its first bytes tell.
bool is_left_by_a_job(const RunFolder& run, const fs::path& path) {
  if (fs::is_symlink(path) && fs::read_symlink(path).string().starts_with("checkpoints/step-")) return true;
  if (path.parent_path() != run.path()) return has_own_config(run);
  if (!fs::is_regular_file(path)) return false;
  const std::string opening = opening_of(path);
  const auto has = [&](const char* key) { return opening.find(key) != std::string::npos; };
  // A crash may leave a file empty, or full of zeros.
  if (opening.find_first_not_of(std::string_view("\0\n", 2)) == std::string::npos) return true;
  if (path == run.config_file()) return is_run_config(opening);
  if (path == run.lock_file()) return opening.starts_with("process ");
  if (!has_own_config(run)) return false;
  if (path == run.metrics_file()) return opening.starts_with(R"({"step":)");
  if (path == run.status_file()) return has(R"("state":)");
  if (path == run.overview_file()) return has(R"("fingerprint":)");
  if (path == run.model_file()) return is_hdf5(path);
  return path == run.stop_file() || opening.starts_with("--");
}

}  // namespace

void check_output_path(std::string_view flag, const fs::path& path, OutputKind kind,
                       std::span<const fs::path> inputs) {
  if (fs::is_other(path)) {
    if (kind == OutputKind::text) return;
    throw InputError("{} {} is a pipe or a device; name a file", flag, path.string());
  }
  // A run that has no model yet may be given one.
  const RunFolder around(full_path(path).parent_path());
  const bool is_new_model = kind == OutputKind::stored && full_path(path) == around.model_file() &&
                            !fs::exists(fs::symlink_status(path));
  refuse_managed_path(flag, is_new_model ? around.path() : path);
  if (!fs::is_regular_file(path)) {
    if (kind == OutputKind::stored || !fs::exists(path)) return;
    throw InputError("{} {} is a folder; name a file", flag, path.string());
  }
  const auto refuse = [&](const char* what) {
    throw InputError("{} {} would overwrite {}; choose another name", flag, path.string(), what);
  };
  for (const fs::path& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(path, input == "-" ? "/dev/stdin" : input, absent)) refuse("an input");
  }
  if (is_file_of_an_export(fs::canonical(path))) refuse("a file of an exported model");
  if (kind == OutputKind::stored || fs::is_empty(path)) return;
  if (is_hdf5(path)) refuse("a model or other HDF5 data");
  const bool is_page = lower_case(path.extension().string()).starts_with(".htm") ||
                       opening_of(path).starts_with("<!DOCTYPE html>");
  if (kind == OutputKind::page && !is_page) refuse("something that is not an .html file");
  if (!is_text(opening_of(path))) refuse("something that is not plain UTF-8 or other text");
}

void check_trace_path(const fs::path& path, const RunFolder& run) {
  refuse_managed_path("--trace", path);
  const bool is_trace = fs::is_regular_file(path) &&
                        Trace::opening.starts_with(opening_of(path).substr(0, Trace::opening.size()));
  if (!RunFolder::manages(full_path(path).lexically_relative(full_path(run.path()))) &&
      (is_trace || !fs::exists(path)))
    return;
  throw InputError("--trace {} would overwrite something that is no trace", path.string());
}

void check_run_folder(const RunFolder& run) {
  refuse_managed_path("--out", run.path());
  if (!fs::is_directory(run.path()) || has_saved(run)) return;
  const auto check = [&](const fs::path& within) {
    if (!RunFolder::manages(within) ||
        is_left_by_a_job(RunFolder(full_path(run.path())), full_path(run.path()) / within))
      return;
    throw InputError("{} was not written by heddle, and training would replace it; choose another --out",
                     (run.path() / within).string());
  };
  const std::set<fs::directory_entry> in_order(fs::directory_iterator(run.path()), fs::directory_iterator{});
  for (const fs::directory_entry& entry : in_order) {
    const fs::path name = entry.path().filename();
    check(name);
    if (entry != run.checkpoints() && entry != run.translations(1).parent_path()) continue;
    if (!entry.is_directory())
      throw InputError("{} is a file, and training needs a folder of that name; choose another --out",
                       entry.path().string());
    for (const fs::directory_entry& inner : fs::directory_iterator(entry))
      check(name / inner.path().filename());
  }
}

}  // namespace heddle
