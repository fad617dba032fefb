#include "launch/commands/train_start.hpp"

#include "io/data/batches.hpp"
#include "launch/commands/open_together.hpp"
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

/// The flags that name it, with a path that is the same from any folder.
std::string origin_of(const TrainRequest& request) {
  const auto full = [](const fs::path& path) {
    return (fs::absolute(path) / "").lexically_normal().parent_path();
  };
  if (!request.init.empty()) return fmt::format("--init {:?}", full(request.init).string());
  if (request.from.empty()) return "";
  return fmt::format("--from {:?} --skip-batches {}", full(request.from).string(), request.skip_batches);
}

Checkpoint open_parent(const World& world, const fs::path& path) {
  const RunFolder run(path);
  const std::string kind = world.from_leader([&] {
    if (fs::is_regular_file(path)) {
      throw InputError(
          "--from {}: that is a file, and not a checkpoint's folder; for a model.h5, which has no "
          "optimizer, use --init",
          path.string());
    }
    if (!fs::exists(path)) throw InputError("--from {}: no such folder", path.string());
    if (run.exists() && run.steps().empty())
      throw InputError("--from {}: it has no checkpoint", path.string());
    return run.exists() ? "run" : "checkpoint";
  });
  return kind == "run" ? newest_checkpoint(world, run).value() : open_checkpoint(world, path);
}

Start find_start(const World& world, const TrainRequest& request) {
  const RunFolder folder(request.out);
  const std::string origin = origin_of(request);
  if (std::optional<Checkpoint> own = newest_checkpoint(world, folder)) {
    if (origin.empty() || origin == own->state.origin) return {resumed, own->model, own->state};
    throw SharedError(
        fmt::format("{} holds a run that began with {}, and not {}; leave that out to resume it, or "
                    "choose another --out",
                    request.out.string(), own->state.origin.empty() ? "random weights" : own->state.origin,
                    origin),
        true);
  }
  world.together([&] { check_no_foreign_files(folder); });
  if (!request.init.empty()) return {fine_tuned, open_together(request.init, world), {.origin = origin}};
  if (request.from.empty()) return {};
  Checkpoint parent = open_parent(world, request.from);
  // The parent's best and milestones are not in this folder.
  return {branched,
          parent.model,
          {parent.state.progress, parent.state.settings, parent.state.fingerprint, {}, {}, origin}};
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
    throw InputError("valid.{} needs a validation set; prepare the data with --valid-src and --valid-tgt",
                     run.patience > 0 ? "patience" : "metric");
  }
  if (run.patience > 0 && run.valid_every == 0)
    throw InputError("valid.patience needs a valid.every above 0");
}

}  // namespace

Beginning find_beginning(const World& world, const TrainRequest& request, const Mixture& data, int ranks) {
  Beginning beginning{find_start(world, request), {}, request.choices};
  const Start& start = beginning.start;
  if (start.kind == afresh) return beginning;
  world.together([&] {
    check_same_data(start, data);
    if (start.kind == fine_tuned) {
      beginning.choices = inherit_model(request.choices, checked_config(*start.model));
      return;
    }
    beginning.earlier = from_ini(start.state.settings, start.model->path().string());
    const fs::path config = RunFolder(request.out).config_file();
    const Choices from_run = start.kind == resumed && fs::exists(config) ? read_config(config) : Choices();
    beginning.choices = inherit(request.choices, from_run, beginning.earlier, ranks);
  });
  return beginning;
}

void settle_beginning(Beginning& beginning, const Record& now, const TrainRequest& request,
                      const Mixture& data, bool logs) {
  Start& start = beginning.start;
  const RunSettings run = settings_of(now.values).run;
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
  // Another seed is another order of the pairs, in which a place part-way through a pass means nothing.
  if (beginning.earlier.values.at("train.seed") != now.values.at("train.seed")) {
    progress.cursor = new_pass(progress.cursor);
  }
  if (start.kind != branched || request.skip_batches == 0) return;
  Batches batches(data.supplies(), progress.cursor, run.train.batch_tokens, run.train.seed);
  for (int64_t i = 0; i < request.skip_batches; ++i) progress.cursor = batches.next().next;
  if (logs) note("skipping {} batches after step {}", request.skip_batches, progress.step);
}

}  // namespace heddle
