#include "trainer/run/checkpoints.hpp"

#include <nlohmann/json.hpp>

#include "io/models/model_writer.hpp"

namespace heddle {

void to_json(nlohmann::json& json, const Progress& progress) {
  json = {{"step", progress.step}, {"updates", progress.updates}, {"cursor", progress.cursor}};
  if (progress.ema_updates > 0) json["averaged"] = progress.ema_updates;
  if (progress.changed) json["changed"] = true;
}

void from_json(const nlohmann::json& json, Progress& progress) {
  progress = {json.at("step"), json.at("updates"), json.at("cursor").get<DataCursor>(),
              json.value("averaged", int64_t{0}), json.value("changed", false)};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestValidation, metric, basis, step, score, misses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, progress, settings, fingerprint, best, milestones)

namespace {

std::optional<StoredModel> model_if_intact(const RunFolder& folder) {
  try {
    return StoredModel::verified(folder.model_file());
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Those that model.h5 averages if it ends at `last`, without the damaged ones, which it names.
std::vector<StoredModel> open_for_averaging(const RunFolder& folder, int64_t last,
                                            const Retention& retention) {
  std::vector<int64_t> steps = folder.steps();
  std::erase_if(steps, [&](int64_t step) { return step >= last; });
  steps.push_back(last);
  std::vector<StoredModel> models;
  for (const int64_t step : averaged_steps(steps, retention)) {
    try {
      models.push_back(StoredModel::verified(folder.checkpoint(step)));
    } catch (const InputError& error) {
      warn("{}; step {} is left out of the mean", error.what(), step);
      if (step == last) return {};
    }
  }
  return models;
}

/// Whether the model.h5 of a run at this state is as good as the mean of the `models`, which end at `last`.
bool is_up_to_date(const StoredModel& model, std::span<const StoredModel> models, int64_t last,
                   const RunState& state, const Retention& retention) {
  if (model.step() != last || model.trained_to() != state.progress.step) return false;
  const bool some_are_lost = std::ssize(models) < retention.average;
  if (some_are_lost && model.steps().size() > models.size()) return true;
  return std::ranges::equal(model.steps(), models, {}, {}, &StoredModel::step);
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

}  // namespace

std::string to_json_text(const RunState& state) { return nlohmann::json(state).dump(); }

RunState state_of(const StoredModel& checkpoint) {
  try {
    return nlohmann::json::parse(checkpoint.state());
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the state of its training is damaged: {}", checkpoint.path().string(),
                     error.what());
  }
}

Checkpoint open_checkpoint(const World& world, const fs::path& path) {
  std::optional<StoredModel> model;
  const std::string outline = world.from_leader([&] { return model.emplace(path).outline(); });
  const RunState state = world.together([&] {
    if (!model) model = StoredModel::from_outline(path, outline);
    model->verify(world.everyone().rank(), world.size());
    return state_of(*model);
  });
  return {std::move(model).value(), state};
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
  throw NoIntactCheckpoint(
      fmt::format("no checkpoint in {} is whole; restore one, or start afresh in another folder",
                  folder.checkpoints().string()));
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
    const PinnedCheckpoints pinned{state.best.step, settings.patience > 0, state.milestones};
    for (const int64_t step : prunable_steps(folder.steps(), settings.checkpoint, pinned))
      folder.remove(step);
  });
}

bool write_model(const RunFolder& folder, const RunState& state, const RunSettings& settings,
                 bool unchanged) {
  const Retention& retention = settings.checkpoint;
  const int64_t last = state.best.has_exhausted(settings.patience) ? state.best.step : state.progress.step;
  std::vector<StoredModel> models = open_for_averaging(folder, last, retention);
  const std::optional<StoredModel> earlier = unchanged ? model_if_intact(folder) : std::nullopt;
  if (earlier && is_up_to_date(*earlier, models, last, state, retention)) return false;
  if (models.empty() && last != state.progress.step) {
    warn("the last step stands in for the best");
    models = open_for_averaging(folder, state.progress.step, retention);
  }
  if (std::ssize(models) < retention.average) {
    warn("checkpoint.average is {}, but only {} such checkpoints exist", retention.average, models.size());
  }
  write_average(models, folder.model_file(), state.progress.step);
  note("wrote {}: {}", folder.model_file().string(),
       models.size() == 1 ? fmt::format("step {}", models.back().step())
                          : fmt::format("the mean of {} checkpoints, from step {} to {}", models.size(),
                                        models.front().step(), models.back().step()));
  return true;
}

}  // namespace heddle
