#include "trainer/training/checkpoints.hpp"

#include <nlohmann/json.hpp>

#include "io/models/average.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, step, updates, cursor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Best, metric, basis, step, score, misses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunState, progress, settings, fingerprint, best, milestones,
                                                origin)

namespace {

bool is_mean_of(const fs::path& model_file, const std::vector<int64_t>& steps) {
  try {
    return StoredModel::verified(model_file).steps() == steps;
  } catch (const InputError&) {
    return false;
  }
}

/// Leaves out, and names, the earlier checkpoints that are damaged.
std::vector<StoredModel> open_whole(const RunFolder& folder, std::span<const int64_t> steps) {
  std::vector<StoredModel> models;
  for (const int64_t step : steps) {
    try {
      models.push_back(StoredModel::verified(folder.checkpoint(step)));
    } catch (const InputError& error) {
      if (step == steps.back()) throw;
      warn("{}; step {} is left out of the mean", error.what(), step);
    }
  }
  return models;
}

/// Such a checkpoint is not damaged, and falling back would throw its training away.
void refuse_if_newer(const fs::path& checkpoint) {
  try {
    const StoredModel opened(checkpoint);
  } catch (const NewerFormat&) {
    throw;
  } catch (const InputError&) {
    return;
  }
}

/// The best step if patience has run out, unless its checkpoint is lost.
int64_t final_step(const RunFolder& folder, const RunState& state, const RunSettings& settings) {
  if (!state.best.has_exhausted(settings.patience)) return state.progress.step;
  try {
    return StoredModel::verified(folder.checkpoint(state.best.step)).step();
  } catch (const InputError& error) {
    warn("{}; the last step stands in for the best", error.what());
    return state.progress.step;
  }
}

}  // namespace

std::string to_json_text(const RunState& state) {
  // The origin is a path, which need not be UTF-8.
  return nlohmann::json(state).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

RunState state_of(const StoredModel& checkpoint) {
  try {
    return nlohmann::json::parse(checkpoint.state());
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the state of its training is damaged: {}", checkpoint.path().string(),
                     error.what());
  }
}

Checkpoint open_checkpoint(const World& world, const fs::path& path) {
  std::optional<Checkpoint> found;
  world.together([&] {
    const StoredModel model(path);
    model.verify(world.everyone().rank(), world.size());
    found = {model, state_of(model)};
  });
  return std::move(found).value();
}

std::optional<Checkpoint> newest_checkpoint(const World& world, const RunFolder& folder) {
  const std::string listed = world.from_leader([&] {
    const std::vector<int64_t> steps = folder.steps();
    if (steps.empty() && fs::exists(folder.model_file())) {
      throw InputError("{} has a model.h5 but no checkpoint to resume from; choose another --out",
                       folder.path().string());
    }
    return nlohmann::json(steps).dump();
  });
  const auto steps = nlohmann::json::parse(listed).get<std::vector<int64_t>>();
  if (steps.empty()) return std::nullopt;

  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    world.on_leader([&] { refuse_if_newer(folder.checkpoint(*step)); });
    try {
      return open_checkpoint(world, folder.checkpoint(*step));
    } catch (const SharedError& error) {
      if (!error.bad_input()) throw;
      if (world.leads()) {
        warn("checkpoint step-{} is damaged, so falling back to the one before: {}", *step, error.what());
      }
    }
  }
  throw SharedError(
      fmt::format("no checkpoint in {} is whole; restore one, or choose another --out to start afresh",
                  folder.checkpoints().string()),
      true);
}

void tidy_checkpoints(const RunFolder& folder, const RunState& state, const RunSettings& settings) {
  const auto try_to = [](const char* purpose, const std::function<void()>& work) {
    try {
      work();
    } catch (const std::runtime_error& error) {
      warn("cannot {}: {}", purpose, error.what());
    }
  };
  try_to("link the best checkpoint", [&] { folder.link_best(state.best.step); });
  try_to("delete old checkpoints", [&] {
    const Keepsakes keepsakes{state.best.step, settings.patience > 0, state.milestones};
    for (const int64_t step : prunable_steps(folder.steps(), settings.checkpoint, keepsakes))
      folder.remove(step);
  });
}

void write_model(const RunFolder& folder, const RunState& state, const RunSettings& settings,
                 bool unchanged) {
  const Retention& retention = settings.checkpoint;
  const std::vector<int64_t> all = folder.steps();
  const std::vector<int64_t> steps =
      averaged_steps(steps_up_to(all, final_step(folder, state, settings)), retention);
  if (unchanged && is_mean_of(folder.model_file(), steps)) return;
  const std::vector<StoredModel> models = open_whole(folder, steps);
  if (std::ssize(models) < retention.average) {
    warn("checkpoint.average is {}, but only {} such checkpoints exist", retention.average, models.size());
  }
  write_average(models, folder.model_file());
  note("wrote {}: {}", folder.model_file().string(),
       models.size() == 1 ? fmt::format("step {}", steps.back())
                          : fmt::format("the mean of {} checkpoints, from step {} to {}", models.size(),
                                        models.front().step(), steps.back()));
}

}  // namespace heddle
