#include "trainer/run/checkpoint_saver.hpp"

#include "io/models/checkpoint_writer.hpp"
#include "parallel/devices/cpu_device.hpp"

namespace heddle {

namespace {

std::span<float> values_of(Tensor dense) { return {dense.row<float>(0), static_cast<size_t>(dense.size())}; }

}  // namespace

CheckpointSaver::CheckpointSaver(Task task, bool with_copy) : task_(std::move(task)), has_copy_(with_copy) {
  if (!with_copy) return;
  CpuDevice host;
  memory_ =
      fitted_arena(host, {"a checkpoint's copy", "set --checkpoint.background false"}, [&](Arena& arena) {
        copies_.clear();
        for (const ShardView& piece : task_.pieces)
          copies_.push_back(arena.tensor(1, piece.shard.size(), DType::fp32));
      });
  // Pages are taken when they are first written, which should not add to a pause.
  for (const Tensor& copy : copies_) host.zero(copy);
}

void CheckpointSaver::save(const RunState& state) {
  begin(state, std::launch::deferred);
  finish();
}

void CheckpointSaver::start(const RunState& state) {
  if (!has_copy_) return save(state);
  begin(state, std::launch::async);
}

bool CheckpointSaver::is_busy() const {
  return work_.valid() && work_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void CheckpointSaver::advance() {
  if (phase_ == SavePhase::idle) return;
  const double began = host_seconds();
  const World& world = task_.world;
  or_give_up([&] { world.together([&] { saved_.seconds += work_.get(); }); });
  if (phase_ == SavePhase::shards) {
    std::vector<std::string> receipts;
    world.everyone().to_first(receipt_, [&](const std::string& receipt) { receipts.push_back(receipt); });
    set_to_work(SavePhase::index, [this, all = std::move(receipts)] {
      if (task_.world.leads()) commit(all);
    });
  } else {
    phase_ = SavePhase::idle;
  }
  saved_.pause += host_seconds() - began;
  if (phase_ == SavePhase::idle) task_.on_saved(saved_);
}

void CheckpointSaver::finish() {
  while (phase_ != SavePhase::idle) advance();
}

void CheckpointSaver::begin(const RunState& state, std::launch manner) {
  finish();
  const double began = host_seconds();
  state_ = state;
  manner_ = manner;
  saved_ = {state.progress.step};
  if (manner == std::launch::async) copy_pieces();
  or_give_up([&] { task_.world.on_leader([&] { task_.folder.begin(saved_.step); }); });
  saved_.pause = host_seconds() - began;
  set_to_work(SavePhase::shards, [this] { write_shard(); });
}

void CheckpointSaver::copy_pieces() {
  for (size_t i = 0; i < copies_.size(); ++i) {
    task_.device.download(task_.pieces[i].values.data, std::as_writable_bytes(values_of(copies_[i])));
  }
}

void CheckpointSaver::set_to_work(SavePhase phase, std::function<void()> work) {
  phase_ = phase;
  work_ = std::async(manner_, [task = std::move(work)] {
    const double began = host_seconds();
    task();
    return host_seconds() - began;
  });
}

void CheckpointSaver::write_shard() {
  ShardWriter writer(task_.folder.unfinished(saved_.step), task_.world.everyone().rank());
  for (size_t i = 0; i < task_.pieces.size(); ++i) {
    if (abandoned_) return;
    const auto& [shard, values] = task_.pieces[i];
    if (manner_ == std::launch::async) {
      writer.write(shard, values_of(copies_[i]));
    } else {
      writer.write(shard, read(task_.device, values));
    }
  }
  receipt_ = writer.finish();
}

void CheckpointSaver::commit(std::span<const std::string> receipts) const {
  const RunFolder& folder = task_.folder;
  write_index(folder.unfinished(saved_.step), task_.header, saved_.step, to_json_text(state_), receipts);
  // The lines up to a checkpoint must outlive a crash as it does.
  if (fs::exists(folder.metrics_file())) sync_to_disk(folder.metrics_file());
  folder.commit(saved_.step);
  tidy_checkpoints(folder, state_, task_.settings);
}

void CheckpointSaver::or_give_up(const std::function<void()>& collective) {
  try {
    collective();
  } catch (const SharedError& error) {
    phase_ = SavePhase::idle;
    if (task_.world.leads()) task_.folder.abandon(saved_.step);
    throw SharedError(fmt::format("step {} was not saved, and earlier checkpoints are untouched: {}",
                                  saved_.step, error.what()),
                      false);
  }
}

}  // namespace heddle
