#include "launch/train/start.hpp"

#include "io/data/batch_sampler.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/settings/resuming.hpp"
#include "model/inference/open_models.hpp"
#include "trainer/run/validator.hpp"

namespace heddle {

namespace {

using enum Start::Kind;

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

Start find_start(const World& world, const TrainRequest& request, const Mixture& data) {
  check_outputs(world, request);
  const std::optional<Checkpoint> own = newest_checkpoint(world, RunFolder(request.out));
  check_origin(world, request, own.has_value());
  Start start = own ? Start{resumed, own->model, own->state} : start_at_origin(world, request);
  world.together([&] {
    if (start.model) check_same_data(start, data);
  });
  return start;
}

ConfigFile earlier_config(const Start& start) {
  if (start.kind != resumed && start.kind != branched) return {};
  return from_ini(start.state.settings, start.model.value().path().string());
}

Overrides inherited_overrides(const World& world, const TrainRequest& request, const Start& start,
                              int ranks) {
  Overrides overrides = request.overrides;
  world.together([&] {
    if (start.kind == fine_tuned) {
      overrides = inherit_model(overrides, checked_config(start.model.value()));
    } else if (start.kind != afresh) {
      const fs::path config = RunFolder(request.out).config_file();
      const bool has_config = start.kind == resumed && fs::exists(config);
      overrides = inherit(overrides, has_config ? read_config(config).requested() : Overrides(),
                          earlier_config(start), ranks);
    }
  });
  return overrides;
}

void adapt_start(Start& start, const RunSettings& settings, const TrainRequest& request, const Mixture& data,
                 bool logs) {
  check_validation(settings, data);
  if (start.kind != resumed || !start.state.is_final(settings)) {
    check_schedule(settings.train);
    check_positions(settings.model, data);
  }
  if (start.kind == afresh) return;
  const std::string where = start.model->path().string();
  check_shape(checked_config(*start.model), settings.model, where,
              start.kind == resumed ? "choose another --out" : "leave those settings out");
  if (start.kind == fine_tuned) return;

  Progress& progress = start.state.progress;
  const ConfigFile earlier = earlier_config(start);
  const std::vector<std::string> changes =
      check_changes(earlier, settings, request.allow_changes || start.kind == branched);
  if (settings.train.steps < progress.step) {
    throw InputError("train.steps is {}, but {} is already at step {}", settings.train.steps,
                     start.kind == resumed ? request.out.string() : where, progress.step);
  }
  for (const std::string& change : changes) {
    if (logs) note("changed after step {}: {}", progress.step, change);
  }
  // Another seed or fraction is another order of the examples, in which the position within an epoch means
  // nothing.
  const RunSettings before = earlier.settings();
  if (before.train.seed != settings.train.seed || before.data.fraction != settings.data.fraction) {
    progress.cursor = new_epoch(progress.cursor);
  }
  if (start.kind != branched || request.skip_batches == 0) return;
  BatchSampler batches(data.data_sources(), progress.cursor, settings.train.batch_tokens,
                       settings.train.seed);
  for (int64_t i = 0; i < request.skip_batches; ++i) progress.cursor = batches.next().next;
  if (logs) note("skipping {} batches after step {}", request.skip_batches, progress.step);
}

}  // namespace heddle
