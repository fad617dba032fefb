#include "trainer/run/run.hpp"

#include <fmt/ranges.h>

#include "io/data/data_loader.hpp"
#include "io/runs/data_overview.hpp"
#include "io/runs/status.hpp"
#include "parallel/core/threads.hpp"
#include "trainer/optim/freezing.hpp"
#include "trainer/run/pretrained_weights.hpp"
#include "trainer/run/train_loop.hpp"
#include "trainer/step/epoch_length.hpp"

namespace heddle {

namespace {

using enum Start::Kind;
using State = Status::State;

double epochs_of(const Run& run) {
  const TrainSettings& train = run.settings.train;
  if (run.settings.budget.epochs > 0) return run.settings.budget.epochs;
  return static_cast<double>(train.steps) / steps_in_an_epoch(run.data, train.batch_tokens, run.workload);
}

void log_frozen(const RunSettings& settings) {
  const Parameters::Frozen is_frozen = frozen_by(settings.train.optimizer.frozen);
  int64_t frozen = 0;
  for (const TensorShard& tensor : weights_of(settings.model))
    frozen += is_frozen(tensor.name) ? tensor.size() : 0;
  if (frozen > 0) note("{} of the parameters are frozen", frozen);
}

void log_summary(const Run& run) {
  const Totals training = run.data.training_totals();
  const RunSettings& settings = run.settings;
  const Layout& layout = settings.layout;
  const std::span<const Dataset> datasets = run.data.datasets();
  note("training {} parameters on {} {}, in {} on {}", parameter_count(settings.model), training.pairs,
       std::ranges::none_of(datasets, &Dataset::is_parallel) ? "texts" : "pairs",
       settings.train.precision == DType::bf16 ? "bf16" : "fp32", run.backend.device->name());
  log_frozen(settings);
  for (size_t i = 0; i < datasets.size(); ++i) {
    const int64_t pairs = datasets[i].training_totals().pairs;
    if (datasets.size() > 1) {
      note("data{}: {} pairs, {:.3g}% of the samples", i + 1, pairs, 100 * run.data.shares()[i]);
    }
    if (const int64_t sampled = run.data.sampled_totals()[i].pairs; sampled < pairs) {
      note("data.fraction leaves {} of the pairs of dataset {}", sampled, i + 1);
    }
  }
  const double epochs = epochs_of(run);
  const std::string rounded = epochs < 100 ? fmt::format("{:.3g}", epochs) : fmt::format("{:.0f}", epochs);
  note("{} steps of up to {} target tokens come to about {} epoch{}", settings.train.steps,
       settings.train.batch_tokens, rounded, rounded == "1" ? "" : "s");
  note("ranks: data {}{} x pipeline {} x tensor {}; threads in each: {}", layout.data,
       shards_weights(settings) ? " (ZeRO-3)" : "", layout.pipeline, layout.tensor, thread_count());
  if (layout.pipeline > 1) {
    std::vector<std::string> stages;
    for (const Range blocks : chunks_of(settings)) stages.push_back(describe_blocks(settings.model, blocks));
    note("{}: {}", settings.pipeline.chunks > 1 ? "virtual stages, assigned to the stages in turn" : "stages",
         fmt::join(stages, " | "));
  }
  const bool hides_spans = settings.model.has_source() && datasets.front().is_text();
  if (!hides_spans && training.longest_target > settings.train.batch_tokens) {
    warn("the longest target has {} tokens, more than train.batch-tokens; such a pair is a batch by itself",
         training.longest_target);
  }
  const int64_t longest =
      std::ranges::all_of(datasets, &Dataset::is_text) ? training.longest() : run.data.longest();
  if (run.data.labels().empty() && !settings.model.has_source() &&
      settings.model.positions == Positions::learned && longest < settings.model.max_positions) {
    note("the longest text has {} tokens, so the later positions of model.max-positions, {}, stay untrained",
         longest, settings.model.max_positions);
  }
  const LrSettings& lr = settings.train.lr;
  if (lr.schedule != LrSchedule::inverse_sqrt && lr.decay_steps <= lr.warmup) {
    warn("the run ends within train.warmup, {}, so its learning rate never falls", lr.warmup);
  }
  if (lr.schedule != LrSchedule::wsd && lr.cooldown != LrSettings().cooldown)
    warn("train.cooldown has an effect only with train.schedule wsd");
  if (const OptimizerSettings& given = settings.train.optimizer, defaults;
      given.kind != OptimizerKind::muon &&
      (given.muon_scale != defaults.muon_scale || given.muon_momentum != defaults.muon_momentum)) {
    warn("train.muon-scale and train.muon-momentum have an effect only with train.optimizer muon");
  }
  if (const ModelConfig& model = settings.model;
      !model.is_mup() && !settings_that_differ(model, in_standard_parametrization(model)).empty())
    warn("the model's base shape has an effect only with model.parametrization mup");
  if (settings.saving.background && saves_on_the_way(settings) && !run.has_room_for_a_copy) {
    note("training will wait for each save, since a copy of a rank's state does not fit into the memory");
  }
}

/// Scores are compared only with those of the same metric and basis.
void reset_best_if_incomparable(const Run& run, RunState& state) {
  const BestValidation none{metric_names().show(run.settings.valid_metric),
                            validation_basis(run.data, run.settings)};
  const BestValidation& best = state.best;
  if (best.metric == none.metric && best.basis == none.basis) return;
  if (best.step > 0) state.milestones.push_back(best.step);
  if (best.step > 0 && run.world.leads()) {
    note("validation has changed, so step {} no longer counts as the best; it stays as a milestone",
         best.step);
  }
  state.best = none;
}

/// Begins a branch's log with its parent's, if the checkpoint still lies in that run.
void copy_log(const fs::path& checkpoint, const RunFolder& branch) {
  const fs::path around = fs::canonical(checkpoint).parent_path();
  const RunFolder parent(around.parent_path());
  const bool found = around == parent.checkpoints() && fs::is_regular_file(parent.metrics_file());
  if (!found) note("{} lies in no run, so metrics.jsonl lacks the steps up to it", checkpoint.string());
  write_atomically(branch.metrics_file(),
                   found ? read_file(parent.metrics_file(), std::numeric_limits<int64_t>::max()) : "");
}

/// A run that branches from a trunk has the trunk's best checkpoint so far, whose files the two share.
void share_best(const fs::path& checkpoint, int64_t best, const RunFolder& branch) try {
  branch.begin(best);
  fs::copy(RunFolder(checkpoint.parent_path().parent_path()).checkpoint(best), branch.unfinished(best),
           fs::copy_options::recursive | fs::copy_options::create_hard_links);
  branch.commit(best);
} catch (const fs::filesystem_error& error) {
  branch.abandon(best);
  warn("the best checkpoint so far, of step {}, stays only in the trunk: {}", best, error.what());
}

/// Takes the folder back to the step that the job begins at. The leader's work.
void rewind_run_folder(const Run& run, const Start& start) {
  const RunFolder& folder = run.folder;
  const int64_t step = start.state.progress.step;
  folder.write_config(run.settings_text);
  if (!start.origin.empty()) write_atomically(folder.origin_file(), start.origin);
  std::vector<fs::path> datasets;
  for (const Dataset& dataset : run.data.datasets()) datasets.push_back(dataset.folder());
  folder.write_data_paths(datasets);
  if (!start.state.is_final(run.settings) || !read_overview(folder))
    write_overview(folder, overview_of(run.data));
  write_status(folder, own_status(State::running));
  for (const int64_t later : folder.steps()) {
    if (later <= step) continue;
    const bool is_cooled = later <= start.cooled_until;
    note("the {} checkpoint is kept as {}", is_cooled ? "cool-down's" : "damaged",
         folder.set_aside(later, is_cooled ? RunFolder::Aside::cooled : RunFolder::Aside::damaged).string());
  }
  // A job that begins at step 1 also repeats the validation of step 0.
  const int64_t last_kept = step > 0 ? step : -1;
  folder.remove_translations_after(last_kept);
  if (start.kind == branched) copy_log(start.model.value().path(), folder);
  const int64_t logged = recent_steps(folder.metrics_file()).step;
  if (step == 0 && logged > 0)
    note("the last job ended at step {} without a checkpoint, so training begins again at step 1", logged);
  const MetricsLog cut(folder.metrics_file(), last_kept);
  if (start.kind == branched && start.state.best.step > 0)
    share_best(start.model.value().path(), start.state.best.step, folder);
  // A job that takes steps renews the events as it begins them.
  if (start.state.is_final(run.settings) && (logged > step || start.kind == branched)) EventLog{folder};
  if (start.kind == resumed) tidy_checkpoints(folder, start.state, run.settings);
}

/// Only while the status is this job's: ranks behind a broken link abort late, when another job may have
/// begun.
void record_aborts_in_status(const Run& run) {
  const auto leader_of = [](const Status& status) {
    return fmt::format("{} {}", status.host, status.process);
  };
  const std::string leader = run.world.from_leader([&] { return leader_of(own_status(State::running)); });
  run.world.on_fatal_end([=, folder = run.folder](const std::string& message) {
    const std::optional<Status> status = read_status(folder);
    if (!status || status->state != State::running || leader_of(*status) != leader) return;
    write_status(folder, {State::failed, message, status->job, status->host, status->process});
  });
}

void load(Trainer& trainer, const Start& start, const RunSettings& settings, const World& world) {
  const bool logs = world.leads();
  if (start.kind == afresh) return trainer.start_afresh();
  const StoredModel& model = start.model.value();
  if (logs) {
    note("{} {}",
         start.kind == resumed    ? "resuming from"
         : start.kind == branched ? "branching from"
                                  : "fine-tuning",
         model.path().string());
  }
  if (start.kind != fine_tuned) {
    const std::vector<TensorShard> shards = trainer.shards_to_resume(start.state.progress);
    const StoredModel own =
        model.located(shards, std::bind_front(&Communicator::ask_root, &world.everyone()));
    return trainer.resume(own.in_order(shards), start.state.progress);
  }
  trainer.start_afresh(pretrained_weights(model, settings.model,
                                          trainer.parameters().initial_values(settings.train.seed), logs));
}

/// The leader's work.
void finish_run(const Run& run, const RunState& state, bool unchanged) {
  const BestValidation& best = state.best;
  const bool early = best.has_exhausted(run.settings.patience);
  const int64_t step = state.progress.step;
  if (early && !unchanged)
    note("stopping early at step {}, after {} validations without a better score", step, best.misses);
  if (best.step > 0) note("the best validation {} is {:.4f}, at step {}", best.metric, best.score, best.step);
  const bool wrote = write_model(run.folder, state, run.settings, unchanged);
  if (unchanged) {
    const bool at_the_end = step == run.settings.train.steps;
    note("{}nothing left to do: the run has ended at step {}; raise {}{}{} to go on",
         wrote ? "apart from that, " : "", step,
         !at_the_end                      ? ""
         : run.settings.budget.epochs > 0 ? "--train.epochs"
                                          : "--train.steps",
         at_the_end && early ? " and " : "", early ? "--valid.patience" : "");
  }
  fs::remove(run.folder.stop_file());
  write_status(run.folder, own_status(State::done, early ? "patience" : ""));
}

/// Says why training has stopped, unless it is done.
std::optional<std::string> run_train_loop(const Run& run, Start& start, const std::function<void()>& begin) {
  const World& world = run.world;
  const DeviceMesh mesh(world.everyone(), run.settings.layout, run.backend.make_group,
                        run.settings.train.optimizer.needs_whole_matrices());
  DataReaders readers{.rank = world.everyone().rank(),
                      .ranks = world.size(),
                      .all_gather = std::bind_front(&Communicator::all_gather, &world.everyone())};
  // Opening the data may fail on one rank alone, and so comes before any exchange.
  world.together([&] { run.data.data_sources(readers); });
  const std::string trained_on =
      world.together([&] { return to_json_text(data_stats_of(run.data, readers)); });
  readers.holds_in_memory = run.has_room_for_the_data;
  std::optional<DataLoader> loader;
  std::optional<Trainer> trainer;
  std::optional<TrainLoop> loop;
  std::exception_ptr failure;
  try {
    world.together([&] {
      const TrainSettings& train = run.settings.train;
      loader.emplace(run.data, start.state.progress.cursor, train.batch_tokens, train.seed,
                     run.workload.readers, readers);
      trainer.emplace(world, run.backend, mesh, run.settings, run.workload,
                      std::bind_front(&DataLoader::next, &*loader));
      loop.emplace(run, *trainer, start.state, trained_on,
                   start.model ? start.model->header().imported_from : "");
    });
    if (world.leads()) log_summary(run);
    load(*trainer, start, run.settings, world);
    begin();
    // From here on a branch is a run like any other, whatever becomes of its parent.
    if (start.kind == branched) loop->save_now();
    if (start.state.is_final(run.settings)) return std::nullopt;
    return loop->run_steps(start.state.progress.step == 0 &&
                           run.settings.valid_at_start.value_or(start.kind == fine_tuned));
  } catch (const SharedError&) {
    failure = std::current_exception();
  }
  // The job may go on to another run, and no buffer is freed while an error unwinds.
  if (trainer) trainer->synchronize();
  loop.reset();
  trainer.reset();
  std::rethrow_exception(failure);
}

}  // namespace

Ending train(const Run& run, Start start) {
  const World& world = run.world;
  RunState& state = start.state;
  state.settings = run.settings_text;
  state.fingerprint = run.data.fingerprint();
  const bool finished = start.kind == resumed && state.is_final(run.settings);
  if (!finished) world.together([&] { reset_best_if_incomparable(run, state); });

  if (start.kind == branched && state.is_final(run.settings) && world.leads())
    warn(
        "the branch begins at step {}, where its budget ends, so it takes no step; raise --train.steps to go "
        "on",
        state.progress.step);

  bool begun = false;
  const auto begin = [&] {
    world.on_leader([&] {
      rewind_run_folder(run, start);
      if (run.on_begun) run.on_begun();
    });
    begun = true;
    record_aborts_in_status(run);
  };
  try {
    if (finished) begin();
    const std::optional<std::string> cause = finished ? std::nullopt : run_train_loop(run, start, begin);
    world.on_leader([&] {
      if (!cause) return finish_run(run, state, finished);
      write_status(run.folder, own_status(State::stopped, *cause));
      if (cause == "stop file") fs::remove(run.folder.stop_file());
      note("stopped and saved at step {} ({}); the same command goes on from there", state.progress.step,
           *cause);
    });
    return cause ? Ending::stopped_and_saved : Ending::done;
  } catch (const SharedError& error) {
    const bool diverged = dynamic_cast<const Diverged*>(&error) != nullptr;
    if (begun && world.leads())
      write_status(run.folder, own_status(diverged ? State::diverged : State::failed, error.what()));
    throw;
  }
}

}  // namespace heddle
