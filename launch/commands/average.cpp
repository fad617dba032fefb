#include "io/models/model_writer.hpp"

#include "launch/commands/commands.hpp"
#include "launch/outputs/output_path.hpp"
#include "model/core/config.hpp"
#include "model/exchange/exchange.hpp"

namespace heddle {

namespace {

/// Tensors of the same shapes may still compute another function, as with another activation.
void require_same_model(const StoredModel& model, const StoredModel& other) {
  if (model.header().settings == other.header().settings) return;
  const ModelConfig config = config_from_json_text(model.header().settings, model.path());
  for (const SettingDifference& setting :
       settings_that_differ(config, config_from_json_text(other.header().settings, other.path()))) {
    const bool is_unused = setting.key == "model.max-positions" && config.positions != Positions::learned;
    if (setting.role != SettingRole::shape || is_unused) continue;
    throw InputError("{} and {} differ in the setting {}, so the mean of their weights is no model",
                     other.path().string(), model.path().string(), setting.key);
  }
}

}  // namespace

int average_command(Arguments arguments) {
  std::vector<fs::path> inputs;
  fs::path out;
  bool force = false;
  CommandLine line(
      "heddle average CHECKPOINT... --out FILE.h5",
      "Writes the mean of the checkpoints' weights as one model file. A model.h5 or a run may stand for a\n"
      "checkpoint. All must have the same shapes and vocabulary.",
      "heddle average run/checkpoints/step-{8000,9000,10000} --out mean.h5");
  line.positional("CHECKPOINT", into(inputs), CommandLine::Times::at_least_once);
  line.option("out", "FILE.h5", "the model to write", into(out), CommandLine::Times::required);
  line.flag("force", "replace a different file", force);
  line.parse(arguments);

  check_output_path("--out", out, OutputKind::stored, inputs);
  std::vector<StoredModel> models;
  for (const fs::path& input : inputs) models.push_back(open_any_model(input));
  for (const StoredModel& model : models) require_same_model(models.back(), model);
  make_writable_folder(fs::absolute(out).parent_path());
  std::deque<StagedFile> staged;
  write_average(models, staged.emplace_back(out).path());
  publish_all(staged, force);
  note("{}: the mean of {} {}", out.string(), models.size(), models.size() == 1 ? "model" : "models");
  return exit_status::done;
}

}  // namespace heddle
