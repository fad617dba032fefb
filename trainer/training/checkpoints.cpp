#include "trainer/training/checkpoints.hpp"

#include <nlohmann/json.hpp>

#include "io/models/average.hpp"
#include "io/models/checkpoint_writer.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, step, updates, cursor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, progress, settings, fingerprint)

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

}  // namespace

Checkpoints::Checkpoints(const World& world, RunFolder folder) : world_(world), folder_(std::move(folder)) {
  world_.on_leader([&] {
    const bool existed = fs::exists(folder_.path());
    lock_.emplace(folder_.path());
    made_folder_ = !existed;
    folder_.sweep();
  });
  world_.together([&] {
    if (fs::is_directory(folder_.checkpoints())) return;
    throw InputError("{} is not to be seen from here; --out must be on a file system that all ranks share",
                     folder_.path().string());
  });
}

Checkpoints::~Checkpoints() {
  if (made_folder_) folder_.remove_if_unused();
}

std::optional<Checkpoint> Checkpoints::newest() const {
  const std::string listed = world_.from_leader([&] {
    const std::vector<int64_t> steps = folder_.steps();
    if (steps.empty() && fs::exists(folder_.model_file())) {
      throw InputError("{} has a model.h5 but no checkpoint to resume from; choose another --out",
                       folder_.path().string());
    }
    return nlohmann::json(steps).dump();
  });
  const auto steps = nlohmann::json::parse(listed).get<std::vector<int64_t>>();
  if (steps.empty()) return std::nullopt;

  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    try {
      std::optional<Checkpoint> found;
      world_.together([&] {
        const StoredModel model(folder_.checkpoint(*step));
        model.verify(world_.everyone().rank(), world_.size());
        found = {model, nlohmann::json::parse(model.state()).get<RunState>()};
      });
      return found;
    } catch (const SharedError& error) {
      if (!error.bad_input()) throw;
      if (world_.leads()) {
        warn("checkpoint step-{} is damaged, so falling back to the one before: {}", *step, error.what());
      }
    }
  }
  throw SharedError(
      fmt::format("no checkpoint in {} is whole; restore one, or choose another --out to start afresh",
                  folder_.checkpoints().string()),
      true);
}

void Checkpoints::set_aside_after(int64_t step) const {
  world_.on_leader([&] {
    for (const int64_t later : folder_.steps()) {
      if (later > step) note("the damaged checkpoint is kept as {}", folder_.set_aside(later).string());
    }
  });
}

void Checkpoints::save(const Trainer& trainer, const ModelHeader& header, const RunState& state) const {
  const int64_t step = state.progress.step;
  try {
    world_.on_leader([&] { folder_.begin(step); });
    std::string receipt;
    world_.together([&] {
      ShardWriter writer(folder_.unfinished(step), world_.everyone().rank());
      trainer.save([&](const Shard& shard, std::span<const float> values) { writer.write(shard, values); });
      receipt = writer.finish();
    });
    const std::vector<std::string> receipts = world_.everyone().all_gather(receipt);
    world_.on_leader([&] {
      write_index(folder_.unfinished(step), header, step, nlohmann::json(state).dump(), receipts);
      folder_.commit(step);
    });
  } catch (const SharedError& error) {
    if (world_.leads()) folder_.abandon(step);
    throw SharedError(
        fmt::format("step {} was not saved, and earlier checkpoints are untouched: {}", step, error.what()),
        false);
  }
}

void Checkpoints::prune(const Retention& retention) const {
  world_.on_leader([&] {
    for (const int64_t step : prunable_steps(folder_.steps(), retention)) folder_.remove(step);
  });
}

void Checkpoints::write_model(const Retention& retention, bool unchanged) const {
  world_.on_leader([&] {
    const std::vector<int64_t> steps = averaged_steps(folder_.steps(), retention);
    if (unchanged && is_mean_of(folder_.model_file(), steps)) return;
    const std::vector<StoredModel> models = open_whole(folder_, steps);
    if (std::ssize(models) < retention.average) {
      warn("checkpoint.average is {}, but only {} such checkpoints exist", retention.average, models.size());
    }
    write_average(models, folder_.model_file());
    note("wrote {}: {}", folder_.model_file().string(),
         models.size() == 1 ? fmt::format("step {}", steps.back())
                            : fmt::format("the mean of {} checkpoints, from step {} to {}", models.size(),
                                          models.front().step(), steps.back()));
  });
}

}  // namespace heddle
