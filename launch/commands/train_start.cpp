#include "launch/commands/train_start.hpp"

#include "io/data/batches.hpp"
#include "launch/settings/resuming.hpp"
#include "trainer/decoding/loaded_model.hpp"

namespace heddle {

namespace {

using enum Start::Kind;

/// A new run may replace the files of an attempt that saved nothing, and nobody else's.
void check_no_foreign_files(const RunFolder& folder) {
  const bool has_config = fs::exists(folder.config_file());
  if (has_config ? is_record(read_file(folder.config_file(), 1 << 20)) : !fs::exists(folder.metrics_file())) {
    return;
  }
  throw InputError("{} was not written by heddle, and training would replace it; choose another --out",
                   (has_config ? folder.config_file() : folder.metrics_file()).string());
}

Beginning resuming(const TrainRequest& request, const Checkpoint& own, int ranks) {
  const Record earlier = from_ini(own.state.settings, own.model.path().string());
  const fs::path config = RunFolder(request.out).config_file();
  const Choices from_run = fs::exists(config) ? read_config(config) : Choices();
  return {{resumed, own.model, own.state}, earlier, inherit(request.choices, from_run, earlier, ranks)};
}

void check_same_data(const Start& start, const Mixture& data) {
  const StoredModel& model = start.model.value();
  const std::string where = model.path().string();
  if (!data.vocabulary().same_pieces(Vocabulary(model.header().vocabulary, where))) {
    throw InputError(
        "{} was trained with another vocabulary than this dataset's; {}", where,
        start.kind == resumed ? "choose another --out" : "prepare the data with --vocab " + where);
  }
  if (start.kind == fine_tuned || data.fingerprint() == start.state.fingerprint) return;
  throw InputError("{} was trained on another dataset (fingerprint {}, and not {}); {}", where,
                   start.state.fingerprint, data.fingerprint(),
                   start.kind == resumed ? "choose another --out" : "--init takes its weights alone");
}

void check_validation(const RunSettings& run, const Mixture& data) {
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

Beginning find_beginning(const World& world, const TrainRequest& request, const Mixture& data, int ranks) {
  const RunFolder folder(request.out);
  const std::optional<Checkpoint> own = newest_checkpoint(world, folder);
  check_origin(world, request, own.has_value());
  Beginning beginning = own ? Beginning() : begin_at_origin(world, request, ranks);
  world.together([&] {
    if (own) {
      beginning = resuming(request, *own, ranks);
    } else {
      check_no_foreign_files(folder);
    }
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
    progress.cursor = new_pass(progress.cursor);
  }
  if (start.kind != branched || request.skip_batches == 0) return;
  Batches batches(data.supplies(), progress.cursor, run.train.batch_tokens, run.train.seed);
  for (int64_t i = 0; i < request.skip_batches; ++i) progress.cursor = batches.next().next;
  if (logs) note("skipping {} batches after step {}", request.skip_batches, progress.step);
}

}  // namespace heddle
