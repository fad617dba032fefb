#include "launch/commands/train_start.hpp"

#include "io/data/batch_sampler.hpp"
#include "launch/commands/output_path.hpp"
#include "launch/settings/resuming.hpp"
#include "model/inference/open_models.hpp"
#include "trainer/run/validator.hpp"

namespace heddle {

namespace {

using enum Start::Kind;

Beginning resuming(const TrainRequest& request, const Checkpoint& own, int ranks) {
  const Record earlier = from_ini(own.state.settings, own.model.path().string());
  const fs::path config = RunFolder(request.out).config_file();
  const Overrides from_run = fs::exists(config) ? read_config(config) : Overrides();
  return {{resumed, own.model, own.state}, earlier, inherit(request.overrides, from_run, earlier, ranks)};
}

void check_same_data(const Start& start, const Mixture& data) {
  const StoredModel& model = start.model.value();
  const std::string where = model.path().string();
  if (!data.vocabulary().same_tokens(Vocabulary(model.header().vocabulary, where))) {
    throw InputError(
        "{} was trained with another vocabulary than this dataset's; {}", where,
        start.kind == resumed ? "choose another --out" : "prepare the data with --vocab " + where);
  }
  if (start.kind == fine_tuned || data.fingerprint() == start.state.fingerprint) return;
  throw InputError("{} was trained on another dataset (fingerprint {}, and not {}); {}", where,
                   start.state.fingerprint, data.fingerprint(),
                   start.kind == resumed ? "choose another --out" : "--init takes its weights alone");
}

void check_schedule(const TrainSettings& train) {
  if (train.lr.schedule == LrSchedule::inverse_sqrt || train.steps <= train.lr.decay_steps) return;
  throw InputError(
      "the run has {1} steps, but its learning rate is 0 after train.decay-steps, {0}; give "
      "--train.decay-steps {1} --allow-changes",
      train.lr.decay_steps, train.steps);
}

void check_positions(const ModelConfig& model, const Mixture& data) {
  if (model.positions != Positions::learned) return;
  for (const Dataset& dataset : data.datasets()) {
    int64_t longest = dataset.training_totals().longest();
    const bool in_training = longest > model.max_positions;
    for (const std::string& name : dataset.validation_names())
      longest = std::max(longest, dataset.validation_totals(name).longest());
    if (longest <= model.max_positions) continue;
    const std::string remedy =
        dataset.is_text() ? fmt::format("prepare it with --context {}", model.max_positions)
        : in_training
            ? fmt::format("prepare it with --max-length {}, less any --prefix", model.max_positions - 1)
            : "it is a validation pair, so prepare it with shorter ones as --valid-src and --valid-tgt";
    throw InputError(
        "{0} has a text of {1} tokens, but the model learns only {2} positions; {3}, or give a new model "
        "--model.max-positions {1}",
        dataset.folder().string(), longest, model.max_positions, remedy);
  }
}

void check_validation(const RunSettings& run, const Mixture& data) {
  check_tokenizer(run);
  const bool judges = run.patience > 0 || run.valid_metric != Metric::loss;
  if (judges && data.validation_totals().pairs == 0) {
    throw InputError("valid.{} needs a validation set; prepare the data with {}",
                     run.patience > 0 ? "patience" : "metric",
                     data.datasets().front().is_text() ? "--valid-text" : "--valid-src and --valid-tgt");
  }
  if (run.patience > 0 && run.valid_every == 0)
    throw InputError("valid.patience needs a valid.every above 0");
}

}  // namespace

void check_outputs(const World& world, const TrainRequest& request) {
  world.on_leader([&] {
    check_run_folder(RunFolder(request.out));
    if (!request.trace.file.empty()) check_trace_path(request.trace.file, RunFolder(request.out));
  });
}

Beginning find_beginning(const World& world, const TrainRequest& request, const Mixture& data, int ranks) {
  const RunFolder folder(request.out);
  check_outputs(world, request);
  const std::optional<Checkpoint> own = newest_checkpoint(world, folder);
  check_origin(world, request, own.has_value());
  Beginning beginning = own ? Beginning() : begin_at_origin(world, request, ranks);
  world.together([&] {
    if (own) beginning = resuming(request, *own, ranks);
    if (beginning.start.model) check_same_data(beginning.start, data);
  });
  return beginning;
}

void settle_beginning(Beginning& beginning, const Record& now, const TrainRequest& request,
                      const Mixture& data, bool logs) {
  Start& start = beginning.start;
  const Settings settings = settings_of(now.values);
  const RunSettings& run = settings.run;
  check_validation(run, data);
  if (start.kind != resumed || !start.state.is_final(run)) {
    check_schedule(run.train);
    check_positions(run.model, data);
  }
  if (start.kind == afresh) return;
  const std::string where = start.model->path().string();
  check_shape(checked_config(*start.model), now, where,
              start.kind == resumed ? "choose another --out" : "leave those settings out");
  if (start.kind == fine_tuned) return;

  Progress& progress = start.state.progress;
  const std::vector<std::string> changes =
      check_changes(beginning.earlier, now, request.allow_changes || start.kind == branched);
  if (run.train.steps < progress.step) {
    throw InputError("train.steps is {}, but {} is already at step {}", run.train.steps,
                     start.kind == resumed ? request.out.string() : where, progress.step);
  }
  for (const std::string& change : changes) {
    if (logs) note("changed after step {}: {}", progress.step, change);
  }
  // Another seed or fraction is another order of the pairs, in which a place within a pass means nothing.
  const Settings before = settings_of(beginning.earlier.values);
  if (before.run.train.seed != run.train.seed || before.data_fraction != settings.data_fraction) {
    progress.cursor = new_epoch(progress.cursor);
  }
  if (start.kind != branched || request.skip_batches == 0) return;
  BatchSampler batches(data.data_sources(), progress.cursor, run.train.batch_tokens, run.train.seed);
  for (int64_t i = 0; i < request.skip_batches; ++i) progress.cursor = batches.next().next;
  if (logs) note("skipping {} batches after step {}", request.skip_batches, progress.step);
}

}  // namespace heddle
