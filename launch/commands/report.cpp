#include "launch/reports/report.hpp"

#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/experiments/experiment.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/slurm/queue.hpp"
#include "model/inference/model.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"

namespace heddle {

namespace {

/// Those that validation has kept, or else the model's now.
std::vector<std::string> sample_translations(const RunSummary& summary, const World& world) {
  const RunFolder& run = summary.folder;
  const History::Validation* last = summary.final_validation();
  if (last != nullptr && fs::exists(run.translations(std::llround(last->by.steps)))) {
    return read_lines(run.translations(std::llround(last->by.steps)));
  }
  if (summary.kind != ModelKind::encoder_decoder) return {};
  if (summary.data.sources.empty() || (run.steps().empty() && !fs::exists(run.model_file()))) return {};
  Model model = Model::load(std::array{run.path()}, world, {Capability::translate, DeviceKind::cpu});
  std::vector<std::string> lines;
  for (const TranslatedLine& line : model.translate(summary.data.sources, {})) {
    lines.push_back(line.best.front().text);
  }
  return lines;
}

}  // namespace

int report_command(Arguments arguments, const World& world) {
  if (world.size() > 1) throw SharedError("report is one process's work; run it without a launcher", true);
  std::vector<fs::path> paths;
  fs::path out;
  std::optional<double> flops;
  CommandLine line(
      "heddle report PATH... --out FILE.html",
      "Draws runs and sweeps, finished or not, as one page that needs no other file: scores, curves, speed,\n"
      "sample translations and, if the sizes differ, a scaling law with the run to make.",
      "heddle report sizes --out sizes.html");
  line.positional("PATH", into(paths), CommandLine::Times::at_least_once);
  line.option("out", "FILE.html", "the page to write", into(out), CommandLine::Times::required);
  line.option("flops", "C", "the budget of the run to make (10 times the largest run's)",
              into(flops, Between{1.0, 1e40}));
  line.parse(arguments);

  Experiment experiment = read_experiment(paths);
  check_output_path("--out", out, OutputKind::page);
  make_writable_folder(fs::absolute(out).parent_path());
  start_threads(survey_cores(world.host()).threads);
  for (RunSummary& summary : experiment.runs) {
    if (summary.status) summary.status = with_slurm_state(*summary.status, summary.folder);
    try {
      summary.translations = sample_translations(summary, world);
    } catch (const Error& error) {
      warn("{} has no sample translations: {}", summary.name, error.what());
    }
  }
  write_atomically(out, report_html(experiment, flops));
  note("wrote {}", out.string());
  return exit_status::done;
}

}  // namespace heddle
