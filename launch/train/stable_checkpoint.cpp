#include "launch/train/stable_checkpoint.hpp"

#include "launch/settings/config_file.hpp"

namespace heddle {

namespace {

RunSettings settings_in(const Checkpoint& checkpoint) {
  return from_ini(checkpoint.state.settings, checkpoint.model.path().string()).settings();
}

/// None if it is missing or damaged.
std::optional<Checkpoint> open_if_whole(const World& world, const fs::path& path) try {
  if (world.from_leader([&] { return fs::exists(path) ? "exists" : ""; }).empty()) return std::nullopt;
  return open_checkpoint(world, path);
} catch (const SharedError& error) {
  if (!error.bad_input()) throw;
  if (world.leads()) warn("{}", error.what());
  return std::nullopt;
}

void go_back(Start& start, const RunSettings& settings, const RunFolder& run, const World& world) {
  const TrainSettings before = settings_in({start.model.value(), start.state}).train;
  const int64_t reached = start.state.progress.step;
  const int64_t stable = last_stable_step(before.lr);
  const bool is_raised = settings.train.steps > before.steps && last_stable_step(settings.train.lr) >= stable;
  if (stable == 0 || reached <= stable || !is_raised ||
      settings.train.lr.decay_steps == before.lr.decay_steps)
    return;
  if (const std::optional<Checkpoint> found = open_if_whole(world, run.checkpoint(stable)))
    start = {Start::Kind::resumed, found->model, found->state, "", reached};
}

/// 0 unless the trunk began with random weights, as the new run would.
int64_t stable_step_of(const RunFolder& trunk) {
  if (!fs::is_regular_file(trunk.config_file()) || fs::exists(trunk.origin_file())) return 0;
  return last_stable_step(read_config(trunk.config_file()).settings().train.lr);
}

void branch_off(Start& start, const RunSettings& settings, const RunFolder& trunk,
                const std::string& fingerprint, const World& world) {
  const int64_t step = std::stoll(world.from_leader([&] { return std::to_string(stable_step_of(trunk)); }));
  if (step <= start.state.progress.step) return;
  const std::optional<Checkpoint> found = open_if_whole(world, trunk.checkpoint(step));
  if (!found || found->state.fingerprint != fingerprint || found->state.progress.changed ||
      !passes_through(settings, settings_in(*found)))
    return;
  start = {Start::Kind::branched, found->model, found->state};
  start.state.milestones.clear();
  if (step == last_stable_step(settings.train.lr)) start.state.milestones = {step};
  // As the training loop does at that step, since a larger budget goes on from there.
  const int64_t best = start.state.best.step;
  if (!start.state.milestones.empty() && best > 0 && best != step) start.state.milestones.push_back(best);
}

}  // namespace

bool passes_through(const RunSettings& longer, const RunSettings& shorter) {
  const int64_t step = last_stable_step(shorter.train.lr);
  const bool needs_earlier_steps = longer.patience > 0 || longer.checkpoint.average > 1;
  if (step == 0 || step > std::min(last_stable_step(longer.train.lr), longer.train.steps - 1) ||
      needs_earlier_steps)
    return false;
  return std::ranges::none_of(
      fields_that_differ(setting_table(), longer, shorter), [](const SettingDifference& setting) {
        const bool matters = setting.role == SettingRole::shape || setting.role == SettingRole::result;
        return matters && setting.key != "train.decay-steps" && setting.key != "train.cooldown";
      });
}

void start_before_a_cooldown(Start& start, const RunSettings& settings, const TrainRequest& request,
                             const Mixture& data, const World& world) {
  if (start.kind == Start::Kind::resumed) return go_back(start, settings, RunFolder(request.out), world);
  if (start.kind != Start::Kind::afresh) return;
  for (const fs::path& trunk : request.trunks)
    branch_off(start, settings, RunFolder(trunk), data.fingerprint(), world);
  if (start.kind == Start::Kind::afresh && !request.trunks.empty() && world.leads())
    warn("no trunk has a checkpoint that this run would pass through, so it begins at step 1");
}

}  // namespace heddle
