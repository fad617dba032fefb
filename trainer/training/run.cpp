#include "trainer/training/run.hpp"

#include <fmt/ranges.h>

#include "io/data/feed.hpp"
#include "parallel/core/threads.hpp"
#include "trainer/decoding/evaluation.hpp"
#include "trainer/training/progress_line.hpp"
#include "trainer/training/stop_signal.hpp"

namespace heddle {

namespace {

constexpr int64_t most_skipped_in_a_row = 5;

void introduce(const Run& run) {
  const Totals training = run.data.training_totals();
  const RunSettings& settings = run.settings;
  const Layout& layout = settings.layout;
  note("training {} parameters on {} pairs, in {} on {}", parameter_count(settings.model), training.pairs,
       settings.train.precision == DType::bf16 ? "bf16" : "fp32", run.backend.device->name());
  const std::span<const Dataset> datasets = run.data.datasets();
  for (size_t i = 0; i < datasets.size(); ++i) {
    if (datasets.size() > 1) {
      note("data{}: {} pairs, {:.3g}% of those drawn", i + 1, datasets[i].training_totals().pairs,
           100 * run.data.shares()[i]);
    }
    if (!datasets[i].streams())
      note("dataset {} is held in memory whole; prepare it again to stream it", i + 1);
  }
  note("ranks: data {} x pipeline {} x tensor {}; threads in each: {}", layout.data, layout.pipeline,
       layout.tensor, thread_count());
  if (layout.pipeline > 1) {
    std::vector<std::string> stages;
    for (const Range blocks : chunks_of(settings)) {
      stages.push_back(describe_blocks(settings.model, blocks));
    }
    note("{}: {}", settings.pipeline.chunks > 1 ? "chunks, dealt to the stages in turn" : "stages",
         fmt::join(stages, " | "));
  }
  if (training.longest_target > settings.train.batch_tokens) {
    warn("the longest target has {} tokens, more than train.batch-tokens; such a pair is a batch by itself",
         training.longest_target);
  }
  const int64_t longest = std::max(training.longest_source, training.longest_target);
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

void validate(const Run& run, Trainer& trainer, std::span<const ValidationSet> sets, StepMetrics& metrics) {
  for (const ValidationSet& set : sets) {
    ValidationScores scores{metrics.validation.empty() ? "" : set.name, trainer.validate(set.pairs)};
    if (run.settings.valid_bleu && std::isfinite(scores.nll)) {
      const Evaluation found = evaluate(
          trainer.view(run.data.vocabulary()), set.text,
          {.search = {.beam = run.settings.valid_beam}, .batch_tokens = search_tokens(run.settings)});
      scores.bleu = found.bleu;
      scores.chrf = found.chrf;
    }
    metrics.validation.push_back(scores);
  }
}

/// What shows that training has diverged, if anything does.
std::optional<std::string> sign_of_divergence(const StepMetrics& metrics, int64_t skipped_in_a_row,
                                              bool last) {
  if (skipped_in_a_row == most_skipped_in_a_row) {
    return fmt::format("{} steps in a row had no finite gradient", skipped_in_a_row);
  }
  if (metrics.skipped && last) return "the last step had no finite gradient";
  for (const ValidationScores& scores : metrics.validation) {
    if (!std::isfinite(scores.nll)) return "the validation loss is not finite";
  }
  return std::nullopt;
}

Ending take_steps(const Run& run, Trainer& trainer, std::span<const ValidationSet> validation) {
  const RunSettings& settings = run.settings;
  const Progress& progress = trainer.progress();
  const ModelHeader header{to_json_text(settings.model), run.data.vocabulary().bytes()};
  ProgressLine line(settings.train.steps, settings.log_every, run.world.on_terminal());
  std::unique_ptr<MetricsLog> log;
  run.world.on_leader([&] {
    run.checkpoints.folder().write_config(run.settings_text);
    log = std::make_unique<MetricsLog>(run.checkpoints.folder().metrics_file(), progress.step);
  });
  std::optional<Trace> trace;
  const int64_t last_traced = std::min(progress.step + run.trace.steps, settings.train.steps);
  if (!run.trace.file.empty() && progress.step < last_traced) {
    trace.emplace(run.world, settings.layout, trainer.timeline(), run.trace.file);
  }

  for (int64_t skipped_in_a_row = 0; progress.step < settings.train.steps;) {
    auto [metrics, stop] = trainer.step(stop_signalled);
    const bool last = progress.step == settings.train.steps;
    const bool validates = last || due(progress.step, settings.valid_every);
    // Weights that gave no finite gradient are never saved, so a stop waits for a sound step.
    const bool saves = !metrics.skipped && (last || stop || due(progress.step, settings.checkpoint.every));
    const bool ends_trace = trace && (stop || progress.step == last_traced);
    if (validates || saves) trainer.settle();
    if (validates) validate(run, trainer, validation, metrics);
    if (log) {
      log->append(metrics);
      line.show(metrics);
    }
    if (ends_trace) {
      line.clear();
      trainer.settle();
      trace->write();
      trace.reset();
    }
    skipped_in_a_row = metrics.skipped ? skipped_in_a_row + 1 : 0;
    if (const auto sign = sign_of_divergence(metrics, skipped_in_a_row, last)) throw diverged(*sign);
    if (!saves) continue;

    line.clear();
    run.world.on_leader([&] { log->sync(); });
    run.checkpoints.save(trainer, header, {progress, run.settings_text, run.data.fingerprint()});
    run.checkpoints.prune(settings.checkpoint);
    if (stop && !last) {
      trainer.check_next_batch();
      if (run.world.leads()) {
        note("stopped and saved at step {}; the same command goes on from there", progress.step);
      }
      return Ending::stopped_and_saved;
    }
  }
  return Ending::done;
}

}  // namespace

void check_same_data(const Checkpoint& checkpoint, const Mixture& data) {
  const std::string where = checkpoint.model.path().string();
  if (!data.vocabulary().same_pieces(Vocabulary(checkpoint.model.header().vocabulary, where))) {
    throw InputError("{} was trained with another vocabulary than this dataset's; choose another --out",
                     where);
  }
  if (data.fingerprint() != checkpoint.state.fingerprint) {
    throw InputError("{} was trained on another dataset (fingerprint {}, and not {}); choose another --out",
                     where, checkpoint.state.fingerprint, data.fingerprint());
  }
}

Ending train(const Run& run, const std::optional<Checkpoint>& resumed) {
  const World& world = run.world;
  if (resumed) run.checkpoints.set_aside_after(resumed->state.progress.step);

  const Grid grid(world.everyone(), run.settings.layout, run.backend.make_group);
  std::unique_ptr<Feed> feed;
  std::vector<ValidationSet> validation;
  std::unique_ptr<Trainer> trainer;
  world.together([&] {
    const TrainSettings& train = run.settings.train;
    feed = std::make_unique<Feed>(run.data, resumed ? resumed->state.progress.cursor : Cursor(),
                                  train.batch_tokens, train.seed, run.workload.readers);
    validation = run.data.validation_sets();
    trainer = std::make_unique<Trainer>(world, run.backend, grid, run.settings, run.workload,
                                        std::bind_front(&Feed::next, feed.get()));
  });
  if (world.leads()) introduce(run);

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

  const Ending ending = take_steps(run, *trainer, validation);
  if (ending == Ending::done) run.checkpoints.write_model(run.settings.checkpoint, finished);
  return ending;
}

}  // namespace heddle
