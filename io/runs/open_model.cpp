#include "io/runs/open_model.hpp"

#include <nlohmann/json.hpp>
#include <optional>

#include "io/runs/run_folder.hpp"

namespace heddle {

namespace {

/// What lies at a path. Only the leader looks, since a run that is still training changes.
struct PathContents {
  bool is_run = false;
  bool has_model_file = false;
  std::vector<int64_t> steps;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(PathContents, is_run, has_model_file, steps)
};

PathContents contents_of(const fs::path& path) {
  const RunFolder run(path);
  if (run.exists()) return {true, fs::exists(run.model_file()), run.steps()};
  if (fs::is_directory(path) && !fs::exists(path / checkpoint_index_file) && !is_hugging_face_folder(path)) {
    throw InputError(
        "{} is neither a run nor a checkpoint: {} is missing, and so is the config.json of a Hugging Face "
        "model",
        path.string(), (path / checkpoint_index_file).string());
  }
  return {};
}

std::optional<StoredModel> open_if_whole(const fs::path& path, const Readers& readers) {
  try {
    return readers.open(path);
  } catch (const InputError& error) {
    if (readers.leads) warn("{}; passing over it", error.what());
    return std::nullopt;
  }
}

StoredModel open_run(const RunFolder& run, const PathContents& seen, const Readers& readers) {
  const std::optional<StoredModel> finished =
      seen.has_model_file ? open_if_whole(run.model_file(), readers) : std::nullopt;
  for (std::vector<int64_t> steps = seen.steps; !steps.empty(); steps.pop_back()) {
    if (finished && finished->trained_to() >= steps.back()) break;
    const std::optional<StoredModel> checkpoint = open_if_whole(run.checkpoint(steps.back()), readers);
    if (!checkpoint) continue;
    if (readers.leads) {
      note("using {}, the newest whole checkpoint{}", checkpoint->path().string(),
           finished ? fmt::format("; model.h5 is from step {}", finished->step()) : "");
    }
    return *checkpoint;
  }
  if (!finished) throw InputError("{} holds no whole model.h5 or checkpoint", run.path().string());
  if (readers.leads) note("using {}, from step {}", finished->path().string(), finished->step());
  return *finished;
}

}  // namespace

StoredModel open_model(const fs::path& given, const Readers& readers) {
  using Json = nlohmann::json;
  const fs::path path = readers.from_leader([&] { return follow_folder_link(given).string(); });
  const auto seen =
      Json::parse(readers.from_leader([&] { return Json(contents_of(path)).dump(); })).get<PathContents>();
  return seen.is_run ? open_run(RunFolder(path), seen, readers) : readers.open(path);
}

}  // namespace heddle
