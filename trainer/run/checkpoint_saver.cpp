#include "trainer/run/checkpoint_saver.hpp"

#include "io/models/checkpoint_writer.hpp"
#include "parallel/devices/cpu_device.hpp"

namespace heddle {

CheckpointSaver::CheckpointSaver(Setup setup, bool with_copy)
    : setup_(std::move(setup)), has_copy_(with_copy) {
  if (!with_copy) return;
  CpuDevice host;
  const Purpose purpose{"a checkpoint's copy", "set --checkpoint.background false"};
  memory_ = fitted_arena(host, purpose, [&](Arena& arena) {
    copies_.clear();
    for (const ShardView& view : setup_.views) copies_.push_back(arena.array<float>(view.shard.size()));
  });
  // Pages are taken when they are first written, which should not add to a pause.
  for (const std::span<float> copy : copies_) std::ranges::fill(copy, 0.F);
}

void CheckpointSaver::save(const RunState& state, bool in_background) {
  finish();
  const double began = host_seconds();
  state_ = state;
  in_background_ = in_background && has_copy_;
  saved_ = {state.progress.step};
  for (size_t i = 0; in_background_ && i < copies_.size(); ++i) {
    setup_.device.download(setup_.views[i].values.data, std::as_writable_bytes(copies_[i]));
  }
  abandon_on_error([&] { setup_.world.on_leader([&] { setup_.folder.begin(saved_.step); }); });
  saved_.pause = host_seconds() - began;
  start_phase(SavePhase::shards, [this] { write_shards(); });
  if (!in_background_) finish();
}

bool CheckpointSaver::is_busy() const {
  return work_.valid() && work_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void CheckpointSaver::advance() {
  if (phase_ == SavePhase::idle) return;
  const double began = host_seconds();
  const World& world = setup_.world;
  abandon_on_error([&] { world.together([&] { saved_.seconds += work_.get(); }); });
  if (phase_ == SavePhase::shards) {
    std::vector<std::string> manifest;
    world.everyone().gather_to_root(manifest_entry_,
                                    [&](const std::string& entry) { manifest.push_back(entry); });
    start_phase(SavePhase::index, [this, all = std::move(manifest)] {
      if (setup_.world.leads()) commit(all);
    });
  } else {
    phase_ = SavePhase::idle;
  }
  saved_.pause += host_seconds() - began;
  if (phase_ == SavePhase::idle) setup_.on_saved(saved_);
}

void CheckpointSaver::finish() {
  while (phase_ != SavePhase::idle) advance();
}

void CheckpointSaver::start_phase(SavePhase phase, std::function<void()> work) {
  phase_ = phase;
  work_ = std::async(in_background_ ? std::launch::async : std::launch::deferred, [task = std::move(work)] {
    const double began = host_seconds();
    task();
    return host_seconds() - began;
  });
}

void CheckpointSaver::write_shards() {
  ShardWriter writer(setup_.folder.unfinished(saved_.step), setup_.world.everyone().rank());
  for (size_t i = 0; i < setup_.views.size(); ++i) {
    if (abandoned_) return;
    const auto& [shard, values] = setup_.views[i];
    writer.write(shard, in_background_ ? copies_[i] : std::span<const float>(read(setup_.device, values)));
  }
  manifest_entry_ = writer.finish();
}

void CheckpointSaver::commit(std::span<const std::string> manifest) const {
  const RunFolder& folder = setup_.folder;
  write_index(folder.unfinished(saved_.step), setup_.header, saved_.step, to_json_text(state_), manifest);
  // The metrics up to a checkpoint must survive a crash, as it does.
  if (fs::exists(folder.metrics_file())) sync_to_disk(folder.metrics_file());
  folder.commit(saved_.step);
  tidy_checkpoints(folder, state_, setup_.settings);
}

void CheckpointSaver::abandon_on_error(const std::function<void()>& collective) {
  try {
    collective();
  } catch (const SharedError& error) {
    phase_ = SavePhase::idle;
    if (setup_.world.leads()) setup_.folder.abandon(saved_.step);
    throw SharedError(fmt::format("step {} was not saved, and earlier checkpoints are untouched: {}",
                                  saved_.step, error.what()),
                      false);
  }
}

}  // namespace heddle
