#include "launch/train/start.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "io/data/batch_sampler.hpp"
#include "io/text/tokenizer_files.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/settings/frozen_tensors.hpp"
#include "launch/settings/resuming.hpp"
#include "model/inference/open_models.hpp"
#include "trainer/run/validator.hpp"
#include "trainer/step/objective.hpp"

namespace heddle {

namespace {

using enum Start::Kind;

/// The flags, with the path as `spelled`.
std::string flags_of(const TrainRequest& request, const std::function<fs::path(const fs::path&)>& spelled) {
  if (!request.init.empty()) return fmt::format("--init {:?}", spelled(request.init).string());
  if (request.from.empty()) return "random weights";
  return fmt::format("--from {:?} --skip-batches {}", spelled(request.from).string(), request.skip_batches);
}

/// The path in full, and as seen from the run: one of them survives a move.
std::array<std::string, 2> spellings_of(const TrainRequest& request) {
  const auto from_the_run = [&](const fs::path& path) {
    return full_path(path).lexically_relative(full_path(request.out));
  };
  return {flags_of(request, full_path), flags_of(request, from_the_run)};
}

void compare_with_origin_file(const TrainRequest& request, bool has_checkpoint) {
  const bool given = !request.init.empty() || !request.from.empty();
  const fs::path file = RunFolder(request.out).origin_file();
  std::array<std::string, 2> recorded{"random weights"};
  if (fs::is_regular_file(file)) {
    std::istringstream lines(read_file(file, 1 << 20));
    for (std::string& spelling : recorded) std::getline(lines, spelling);
  }
  const std::array<std::string, 2> now = spellings_of(request);
  if (given != has_checkpoint || now[0] == recorded[0] || now[1] == recorded[1]) return;
  throw InputError(
      "{} holds a run that began with {}, and not {}; {}, or choose another --out", request.out.string(),
      recorded[0], now[0],
      has_checkpoint ? "leave that out to resume it" : "it has no checkpoint yet, so give that again");
}

Checkpoint open_parent(const World& world, const fs::path& given) {
  const RunFolder run(world.from_leader([&] { return follow_folder_link(given).string(); }));
  const std::string kind = world.from_leader([&] {
    if (fs::is_regular_file(given)) {
      throw InputError("--from {}: that is a file; for a model.h5, which has no optimizer, use --init",
                       given.string());
    }
    if (!run.steps().empty()) return "run";
    if (fs::exists(run.path() / checkpoint_index_file)) return "checkpoint";
    throw InputError("--from {}: that is neither a checkpoint nor a run that has one", given.string());
  });
  return kind == "run" ? newest_checkpoint(world, run).value() : open_checkpoint(world, run.path());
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

/// For a run from random weights.
void check_names_a_model(const GivenSettings& given) {
  const auto is_of_the_model = [](const auto& setting) { return setting.first.starts_with("model."); };
  if (given.shipped.contains("train.fine-tuning") && std::ranges::none_of(given.values, is_of_the_model))
    throw InputError("--config fine-tune is a recipe for a trained model; name one with --init");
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
    const ExampleBuilder& builder = data.builder_for(dataset);
    const int64_t longest = builder.longest(dataset.all_totals());
    const bool in_training = builder.longest(dataset.training_totals()) > model.max_positions;
    if (longest <= model.max_positions) continue;
    const std::string remedy =
        dataset.is_text()           ? fmt::format("prepare it with --context {}", model.max_positions)
        : !dataset.labels().empty() ? fmt::format("prepare it with --max-length {}", model.max_positions)
        : in_training && !model.has_source()
            ? fmt::format("it is a prompt and its answer, so prepare it with --max-length {}",
                          (model.max_positions - 1) / 2)
        : in_training
            ? fmt::format("prepare it with --max-length {}, less any --prefix",
                          model.max_positions - data.vocabulary().source_specials().count())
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
                     !data.labels().empty()              ? "--valid-labelled"
                     : data.datasets().front().is_text() ? "--valid-text"
                                                         : "--valid-src and --valid-tgt");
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

void check_origin(const World& world, const TrainRequest& request, bool has_checkpoint) {
  const auto other = find_disagreement(world.everyone(), flags_of(request, std::identity()));
  world.on_leader([&] {
    if (other)
      throw InputError("rank 0 is to begin with {}, but rank {} with {}", other->of_rank_0, other->rank,
                       other->of_that_rank);
    compare_with_origin_file(request, has_checkpoint);
  });
}

Start start_at_origin(const World& world, const TrainRequest& request) {
  Start start;
  if (!request.init.empty()) {
    start = {fine_tuned, open_together(request.init, world)};
  } else if (!request.from.empty()) {
    const auto [model, state] = open_parent(world, request.from);
    // The parent's best and milestones are not in this folder.
    start = {branched, model, {state.progress, state.settings, state.fingerprint}};
  }
  if (start.model && !request.out.empty())
    start.origin = fmt::format("{}\n", fmt::join(spellings_of(request), "\n"));
  return start;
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
  return world.together([&] {
    if (start.kind == afresh) {
      check_names_a_model(request.settings);
      return request.settings.for_a_new_model();
    }
    if (start.kind == fine_tuned) {
      const StoredModel& model = start.model.value();
      const bool has_imported_tokenizer = TokenizerFiles::are_in(model.header().vocabulary);
      return inherit_model(
          with_fine_tuning_defaults(request.settings, has_imported_tokenizer).for_a_trained_model(),
          checked_config(model));
    }
    const fs::path config = RunFolder(request.out).config_file();
    const bool has_config = start.kind == resumed && fs::exists(config);
    return inherit(request.settings.for_an_earlier_run(),
                   has_config ? read_config(config).requested() : Overrides(), earlier_config(start),
                   start.state.progress.step, ranks);
  });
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
  const ModelConfig stored = checked_config(*start.model);
  check_shape(start.kind == fine_tuned ? with_head_for(stored, data) : stored, settings.model, where,
              start.kind == resumed ? "choose another --out" : "leave those settings out");
  if (const std::vector<std::string> unused = request.settings.unused_in(settings); logs && !unused.empty()) {
    note("the {} keeps its own {} in place of the shipped config's",
         start.kind == fine_tuned ? "model" : "run", fmt::join(unused, ", "));
  }
  if (start.kind == fine_tuned) return;

  Progress& progress = start.state.progress;
  const ConfigFile earlier = earlier_config(start);
  const RunSettings before = earlier.settings();
  check_same_frozen(before.train.optimizer.frozen, settings, where);
  const std::vector<std::string> changes =
      check_changes(earlier, settings, progress.step, request.allow_changes || start.kind == branched);
  if (settings.train.steps < progress.step) {
    throw InputError("train.steps is {}, but {} is already at step {}", settings.train.steps,
                     start.kind == resumed ? request.out.string() : where, progress.step);
  }
  progress.changed = progress.changed || !changes.empty();
  for (const std::string& change : changes) {
    if (logs) note("changed after step {}: {}", progress.step, change);
  }
  // Another seed or fraction is another order of the examples, in which the position within an epoch means
  // nothing.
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
