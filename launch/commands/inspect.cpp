#include <nlohmann/json.hpp>

#include "io/data/dataset.hpp"
#include "io/runs/metrics.hpp"
#include "io/runs/open_model.hpp"
#include "launch/commands/commands.hpp"
#include "launch/settings/config_file.hpp"
#include "launch/slurm/queue.hpp"
#include "model/families/published_model.hpp"
#include "trainer/run/checkpoints.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

namespace {

using Json = nlohmann::ordered_json;

Json describe(const Totals& totals) {
  return {{"pairs", totals.pairs},
          {"src_tokens", totals.source_tokens},
          {"tgt_tokens", totals.target_tokens},
          {"longest_src", totals.longest_source},
          {"longest_tgt", totals.longest_target}};
}

Json inspect_dataset(const fs::path& path, bool verify) {
  const Dataset dataset(path);
  if (verify) dataset.verify();
  Json facts = {{"kind", "dataset"}};
  facts.update(describe(dataset.training_totals()));
  if (dataset.is_text()) facts["one_language"] = true;
  if (!dataset.labels().empty()) facts["labels"] = dataset.labels();
  if (dataset.has_second_texts()) facts["second_texts"] = true;
  facts["fingerprint"] = dataset.fingerprint();
  facts["vocabulary_size"] = dataset.vocabulary().size();
  facts["validation"] = describe(dataset.validation_totals());
  for (const std::string& name : dataset.validation_names()) {
    if (name != main_validation)
      facts["further_validation"][name] = describe(dataset.validation_totals(name));
  }
  return facts;
}

StoredModel open_for_inspection(const fs::path& path, bool verify) {
  StoredModel model = open_stored(path);
  if (verify) model.verify();
  return model;
}

Json describe(const StoredModel& model) {
  const fs::path& path = model.path();
  int64_t parameters = 0;
  for (const TensorShard& weight : model.weights()) parameters += is_spare(weight.name) ? 0 : weight.size();
  Json facts = {{"kind", model.is_checkpoint() ? "checkpoint" : "model"},
                {"step", model.step()},
                {"parameters", parameters},
                {"vocabulary_size", Vocabulary(model.header().vocabulary, path).size()},
                {"settings", Json::parse(model.header().settings, nullptr, /*allow_exceptions=*/false)}};
  if (facts["settings"].is_discarded()) throw InputError("{}: the settings are not JSON", path.string());
  if (!model.is_checkpoint()) facts["averaged_steps"] = model.steps();
  return facts;
}

std::optional<int64_t> steps_to_reach(const fs::path& config) {
  if (!fs::exists(config)) return std::nullopt;
  try {
    return read_config(config).settings().train.steps;
  } catch (const InputError& error) {
    warn("{}", error.what());
    return std::nullopt;
  }
}

/// A run's state, its step and the time left. `saved_step` is the latest that a whole checkpoint or model.h5
/// stands for.
Json progress_of(const RunFolder& run, int64_t saved_step, bool model_is_up_to_date) {
  using enum Status::State;
  Status status =
      with_slurm_state(current_status(run).value_or(Status{model_is_up_to_date ? done : stopped}), run);
  if (status.state == done && !model_is_up_to_date) status = {stopped, "model.h5 is missing or damaged"};
  const std::optional<int64_t> steps = steps_to_reach(
      status.state == queued ? last_job_folder(run.submissions()).config() : run.config_file());
  if (status.state == stopped && model_is_up_to_date && saved_step == steps) status = {done};
  const RecentSteps recent = recent_steps(run.metrics_file());

  Json facts = {{"state", name_of(status.state == diverged ? failed : status.state)}};
  if (!status.cause.empty()) facts["cause"] = status.cause;
  if (!status.job.empty()) facts["job"] = status.job;
  if (status.process != 0) facts["leader"] = fmt::format("process {} on {}", status.process, status.host);
  facts["latest_step"] = std::max(recent.step, saved_step);
  if (!steps) return facts;
  facts["steps"] = *steps;
  if (status.state != done && recent.step == 0) return facts;
  // Only a job that still runs keeps the steps since the last checkpoint.
  const int64_t to_go =
      status.state == done ? 0 : *steps - (status.state == running ? recent.step : saved_step);
  const double seconds = static_cast<double>(std::max<int64_t>(to_go, 0)) * recent.seconds_per_step;
  facts["seconds_left"] = seconds;
  facts["time_left"] = duration(seconds);
  return facts;
}

/// How a run stands, and the facts of the model that it stands for. The damaged ones are listed, and each is
/// explained.
Json inspect_run(const RunFolder& run, bool verify) {
  const std::vector<int64_t> steps = run.steps();
  std::vector<fs::path> models;
  for (const int64_t step : steps) models.push_back(run.checkpoint(step));
  if (fs::exists(run.model_file())) models.push_back(run.model_file());

  Json newest = {{"step", 0}};
  int64_t saved_step = 0;
  bool has_final_model = false;
  RunState state;
  std::vector<std::string> damaged;
  for (const fs::path& path : models) {
    try {
      const StoredModel model = open_for_inspection(path, verify);
      if (model.is_checkpoint()) state = state_of(model);
      if (model.trained_to() < saved_step) continue;
      newest = describe(model);
      newest.erase("kind");
      newest["model"] = path.string();
      saved_step = model.trained_to();
      has_final_model = !model.is_checkpoint();
    } catch (const InputError& error) {
      // A job may have pruned it meanwhile.
      if (!fs::exists(path)) continue;
      warn("{}", error.what());
      damaged.push_back(path);
    }
  }
  const BestValidation& best = state.best;
  if (best.step > 0 && !fs::exists(run.checkpoint(best.step)) && run.steps() == steps) {
    warn("{}, the best checkpoint, is missing", run.checkpoint(best.step).string());
    damaged.push_back(run.checkpoint(best.step));
  }
  for (const int64_t step : state.milestones) {
    if (!fs::exists(run.checkpoint(step))) warn("{}, a milestone, is missing", run.checkpoint(step).string());
  }
  if (verify && !damaged.empty()) {
    throw InputError("{}: {} of its {} checkpoints and models failed the check", run.path().string(),
                     damaged.size(), models.size());
  }
  Json facts = {{"kind", "run"}};
  facts.update(progress_of(run, saved_step, has_final_model));
  if (best.step > 0) {
    facts["best"] = {{"metric", best.metric},
                     {"score", best.score},
                     {"step", best.step},
                     {"checkpoint", run.checkpoint(best.step).string()}};
  }
  facts.update(newest);
  facts["checkpoints"] = steps;
  if (!damaged.empty()) facts["damaged"] = damaged;
  return facts;
}

Json inspect(const fs::path& path, bool verify) {
  if (Dataset::is_at(path)) return inspect_dataset(path, verify);
  if (const RunFolder run(path); run.exists()) return inspect_run(run, verify);
  if (fs::is_directory(path) && !fs::exists(path / checkpoint_index_file) && !is_hugging_face_folder(path)) {
    throw InputError("{} is not a dataset, a checkpoint or a run: it holds no {}, {} or checkpoints",
                     path.string(), DatasetIndex::file, checkpoint_index_file);
  }
  return describe(open_for_inspection(path, verify));
}

/// A path need not be UTF-8.
std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void print_table(const Json& facts, const std::string& prefix = "") {
  for (const auto& [key, value] : facts.items()) {
    if (value.is_object()) {
      print_table(value, prefix + key + '.');
    } else {
      fmt::print("{:<28} {}\n", prefix + key, value.is_string() ? value.get<std::string>() : dump(value));
    }
  }
}

}  // namespace

int inspect_command(Arguments arguments) {
  fs::path path;
  bool json = false;
  bool verify = false;
  std::string TextPair::*side = nullptr;
  std::optional<std::string> set;
  CommandLine line("heddle inspect PATH [--json] [--verify]",
                   "Describes a dataset, a model.h5, a checkpoint, a Hugging Face folder or a run, and tells "
                   "how a run stands.",
                   "heddle inspect run --verify");
  line.positional("PATH", into(path));
  line.flag("json", "print one JSON object", json);
  line.flag("verify", "read every file and check its checksums", verify);
  line.option("validation", "source|target", "print that side of a dataset's validation text instead",
              into(side, OneOf<std::string TextPair::*>{
                             {{"source", &TextPair::source}, {"target", &TextPair::target}}}));
  line.option("valid-set", "NAME", "with --validation, print this set and not the first", into(set));
  line.parse(arguments);
  if (set && side == nullptr) throw InputError("--valid-set needs --validation source or target");

  if (side != nullptr) {
    for (const TextPair& pair : Dataset(path).validation_text(set.value_or(main_validation)))
      fmt::print("{}\n", pair.*side);
    return exit_status::done;
  }

  Json facts = inspect(path, verify);
  if (verify) facts["verified"] = true;
  if (json) {
    fmt::print("{}\n", dump(facts));
  } else {
    print_table(facts);
  }
  return exit_status::done;
}

}  // namespace heddle
