#include "trainer/training/run.hpp"

#include <fmt/ranges.h>

#include "parallel/core/threads.hpp"
#include "trainer/training/progress_line.hpp"
#include "trainer/training/stop_signal.hpp"

namespace heddle {

namespace {

constexpr int64_t most_skipped_in_a_row = 5;

void introduce(const Run& run, const Corpus& training) {
  const RunSettings& settings = run.settings;
  const Layout& layout = settings.layout;
  note("training {} parameters on {} pairs, in {} on {}", parameter_count(settings.model), training.size(),
       settings.train.precision == DType::bf16 ? "bf16" : "fp32", run.backend.device->name());
  note("ranks: data {} x pipeline {} x tensor {}; threads in each: {}", layout.data, layout.pipeline,
       layout.tensor, thread_count());
  if (layout.pipeline > 1) {
    std::vector<std::string> stages;
    for (const Range blocks : stage_cuts(settings, training)) {
      stages.push_back(describe_blocks(settings.model, blocks));
    }
    note("stages: {}", fmt::join(stages, " | "));
  }
  if (training.longest_target() > settings.train.batch_tokens) {
    warn("the longest target has {} tokens, more than train.batch-tokens; such a pair is a batch by itself",
         training.longest_target());
  }
  const int64_t longest = std::max(training.longest_source(), training.longest_target());
  if (settings.model.positions == Positions::learned && longest > settings.model.max_positions) {
    warn("the longest sentence has {} tokens; those past model.max-positions share the last position",
         longest);
  }
}

bool due(int64_t step, int64_t every) { return every > 0 && step % every == 0; }

SharedError diverged(const std::string& sign) {
  return {fmt::format(
              "training has diverged: {}. Nothing since the last checkpoint is saved; go on from there with "
              "--allow-changes and a lower --train.learning-rate, or start afresh with a longer "
              "--train.warmup or --model.norm pre",
              sign),
          false};
}

Ending take_steps(const Run& run, Trainer& trainer, bool validates) {
  const RunSettings& settings = run.settings;
  const Progress& progress = trainer.progress();
  const ModelHeader header{to_json_text(settings.model), run.dataset.vocabulary().bytes()};
  ProgressLine line(settings.train.steps, settings.log_every, run.world.on_terminal());
  std::unique_ptr<MetricsLog> log;
  run.world.on_leader([&] {
    run.checkpoints.folder().write_config(run.settings_text);
    log = std::make_unique<MetricsLog>(run.checkpoints.folder().metrics_file(), progress.step);
  });

  for (int64_t skipped_in_a_row = 0; progress.step < settings.train.steps;) {
    auto [metrics, stop] = trainer.step(stop_signalled);
    const bool last = progress.step == settings.train.steps;
    if (validates && (last || due(progress.step, settings.valid_every))) {
      metrics.valid_nll = trainer.validate();
    }
    if (log) {
      log->append(metrics);
      line.show(metrics);
    }
    skipped_in_a_row = metrics.skipped ? skipped_in_a_row + 1 : 0;
    if (skipped_in_a_row == most_skipped_in_a_row) {
      throw diverged(fmt::format("{} steps in a row had no finite gradient", skipped_in_a_row));
    }
    if (metrics.skipped && last) throw diverged("the last step had no finite gradient");
    if (!std::isfinite(metrics.valid_nll.value_or(0))) throw diverged("the validation loss is not finite");
    // Weights that gave no finite gradient are never saved, so a stop waits for a sound step.
    if (metrics.skipped || !(last || stop || due(progress.step, settings.checkpoint.every))) continue;

    line.clear();
    run.world.on_leader([&] { log->sync(); });
    run.checkpoints.save(trainer, header, {progress, run.settings_text, run.dataset.fingerprint()});
    run.checkpoints.prune(settings.checkpoint);
    if (stop && !last) {
      if (run.world.leads()) {
        note("stopped and saved at step {}; the same command goes on from there", progress.step);
      }
      return Ending::stopped_and_saved;
    }
  }
  return Ending::done;
}

}  // namespace

void check_same_data(const Checkpoint& checkpoint, const Dataset& dataset) {
  const std::string where = checkpoint.model.path().string();
  if (!dataset.vocabulary().same_pieces(Vocabulary(checkpoint.model.header().vocabulary, where))) {
    throw InputError("{} was trained with another vocabulary than this dataset's; choose another --out",
                     where);
  }
  if (dataset.fingerprint() != checkpoint.state.fingerprint) {
    throw InputError("{} was trained on another dataset (fingerprint {}, and not {}); choose another --out",
                     where, checkpoint.state.fingerprint, dataset.fingerprint());
  }
}

Ending train(const Run& run, const std::optional<Checkpoint>& resumed) {
  const World& world = run.world;
  if (resumed) run.checkpoints.set_aside_after(resumed->state.progress.step);

  const Grid grid(world.everyone(), run.settings.layout, run.backend.make_group);
  Corpus training;
  Corpus validation;
  std::unique_ptr<Trainer> trainer;
  world.together([&] {
    training = run.dataset.training();
    validation = run.dataset.validation();
    trainer = std::make_unique<Trainer>(world, run.backend, grid, run.settings, training, validation);
  });
  if (world.leads()) introduce(run, training);

  const bool finished = resumed && resumed->state.progress.step == run.settings.train.steps;
  if (resumed) {
    const Progress& progress = resumed->state.progress;
    if (world.leads() && finished) {
      note("nothing left to do: the run is at step {}; raise --train.steps to go on", progress.step);
    } else if (world.leads()) {
      note("resuming from {}", resumed->model.path().string());
    }
    trainer->resume(std::bind_front(&StoredModel::read, &resumed->model), progress);
  } else {
    trainer->start_afresh();
  }

  const Ending ending = take_steps(run, *trainer, validation.size() > 0);
  if (ending == Ending::done) run.checkpoints.write_model(run.settings.checkpoint, finished);
  return ending;
}

}  // namespace heddle
