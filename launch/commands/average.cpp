#include "io/models/average.hpp"

#include "io/runs/open_model.hpp"
#include "launch/commands/commands.hpp"

namespace heddle {

namespace {

/// Whether writing `out` would change the model: it is that file, or a file of that checkpoint.
bool is_part_of(const fs::path& out, const StoredModel& model) {
  if (!fs::exists(out)) return false;
  return fs::equivalent(out, model.path()) || fs::equivalent(fs::canonical(out).parent_path(), model.path());
}

}  // namespace

int average_command(Arguments arguments) {
  std::vector<fs::path> inputs;
  fs::path out;
  CommandLine line(
      "heddle average CHECKPOINT... --out FILE.h5",
      "Writes the mean of the checkpoints' weights as one model file. A model.h5 or a run may stand for a\n"
      "checkpoint. All must have the same shapes and vocabulary.",
      "heddle average run/checkpoints/step-{8000,9000,10000} --out mean.h5");
  line.positional("CHECKPOINT", into(inputs), CommandLine::Times::at_least_once);
  line.option("out", "FILE.h5", "the model to write", into(out), CommandLine::Times::required);
  line.parse(arguments);

  std::vector<StoredModel> models;
  for (const fs::path& input : inputs) {
    models.push_back(open_model(input));
    if (is_part_of(out, models.back())) {
      throw InputError("--out {} would overwrite the input {}; give it another name", out.string(),
                       input.string());
    }
  }
  make_writable_folder(fs::absolute(out).parent_path());
  write_average(models, out);
  note("{}: the mean of {} {}", out.string(), models.size(), models.size() == 1 ? "model" : "models");
  return exit_status::done;
}

}  // namespace heddle
