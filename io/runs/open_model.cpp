#include "io/runs/open_model.hpp"

#include <optional>

#include "io/runs/run_folder.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

std::optional<StoredModel> open_if_whole(const fs::path& path) {
  try {
    return StoredModel::verified(path);
  } catch (const InputError& error) {
    warn("{}; passing over it", error.what());
    return std::nullopt;
  }
}

StoredModel open_run(const RunFolder& run) {
  const std::optional<StoredModel> finished =
      fs::exists(run.model_file()) ? open_if_whole(run.model_file()) : std::nullopt;
  for (std::vector<int64_t> steps = run.steps(); !steps.empty(); steps.pop_back()) {
    if (finished && finished->step() >= steps.back()) break;
    if (const std::optional<StoredModel> checkpoint = open_if_whole(run.checkpoint(steps.back()))) {
      note("using {}, the newest whole checkpoint{}", checkpoint->path().string(),
           finished ? fmt::format("; model.h5 is from step {}", finished->step()) : "");
      return *checkpoint;
    }
  }
  if (!finished) throw InputError("{} holds no whole model.h5 or checkpoint", run.path().string());
  note("using {}, from step {}", finished->path().string(), finished->step());
  return *finished;
}

}  // namespace

StoredModel open_model(const fs::path& path) {
  const RunFolder run(path);
  if (run.exists()) return open_run(run);
  if (fs::is_directory(path) && !fs::exists(path / checkpoint_index_file)) {
    throw InputError("{} is neither a run nor a checkpoint: {} is missing", path.string(),
                     (path / checkpoint_index_file).string());
  }
  return StoredModel::verified(path);
}

}  // namespace heddle
