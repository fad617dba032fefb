#include "launch/reports/report.hpp"

#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/experiments/experiment.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/slurm/queue.hpp"
#include "model/inference/model.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"
#include "trainer/run/validation_text.hpp"

namespace heddle {

namespace {

std::optional<Lines> kept_translations(const RunSummary& summary) {
  const History::Validation* last = summary.final_validation();
  if (last == nullptr) return std::nullopt;
  const fs::path file = summary.folder.translations(std::llround(last->by.steps));
  return fs::exists(file) ? std::optional(read_lines(file)) : std::nullopt;
}

bool can_translate(const RunSummary& summary) {
  const RunFolder& run = summary.folder;
  return summary.kind == ModelKind::encoder_decoder && !summary.data.sources.empty() &&
         (!run.steps().empty() || fs::exists(run.model_file()));
}

Lines translated_by(const RunFolder& run, const Lines& sources, const World& world) {
  Model model = Model::load(std::array{run.path()}, world, {Capability::translate, DeviceKind::cpu});
  Lines lines;
  for (const TranslatedLine& line : model.translate(sources, {})) lines.push_back(line.best.front().text);
  return lines;
}

/// Takes those that validation has kept, or else the model's now: of the samples, or of `all` lines.
void add_translations(RunSummary& summary, bool all, const World& world) {
  const std::optional<Lines> kept = kept_translations(summary);
  if (!kept && !can_translate(summary)) return;
  summary.translations = kept ? *kept : translated_by(summary.folder, summary.data.sources, world);
  if (summary.data.sources.empty() || (!kept && !all)) return;
  const std::vector<TextPair> text = find_validation_text(summary.folder, summary.data.validation);
  if (!kept) summary.translations = translated_by(summary.folder, side_of(text, &TextPair::source), world);
  const Scores logged = summary.scores();
  ScoredLines scored(summary.translations, text, logged.tokenizer);
  // The run may have been given another validation set since.
  if (kept && std::abs(bleu_of(scored.counts).score - logged.bleu.value_or(0)) > 0.01)
    throw InputError("its last translations do not give the BLEU in its log on its present validation set");
  summary.scored = std::move(scored);
}

}  // namespace

int report_command(Arguments arguments, const World& world) {
  if (world.size() > 1) throw SharedError("report is one process's work; run it without a launcher", true);
  std::vector<fs::path> paths;
  fs::path out;
  std::optional<double> flops;
  bool translate = false;
  CommandLine line(
      "heddle report PATH... --out FILE.html",
      "Draws runs and sweeps, finished or not, as one page that needs no other file: scores, curves, speed,\n"
      "sample translations and, if the sizes differ, a scaling law with the run to make.",
      "heddle report sizes --out sizes.html");
  line.positional("PATH", into(paths), CommandLine::Times::at_least_once);
  line.option("out", "FILE.html", "the page to write", into(out), CommandLine::Times::required);
  line.option("flops", "C", "the budget of the run to make (10 times the largest run's)",
              into(flops, Between{1.0, 1e40}));
  line.flag("translate",
            "translate the validation set for runs without valid.bleu, for BLEU by length and its test",
            translate);
  line.parse(arguments);

  Experiment experiment = read_experiment(paths);
  check_output_path("--out", out, OutputKind::page);
  make_writable_folder(fs::absolute(out).parent_path());
  start_threads(survey_cores(world.host()).threads);
  for (RunSummary& summary : experiment.runs) {
    if (summary.status) summary.status = with_slurm_state(*summary.status, summary.folder);
    try {
      add_translations(summary, translate, world);
    } catch (const Error& error) {
      warn("{} has no {}: {}", summary.name,
           summary.translations.empty() ? "sample translations" : "BLEU by length", error.what());
    }
  }
  write_atomically(out, report_html(experiment, flops));
  note("wrote {}", out.string());
  return exit_status::done;
}

}  // namespace heddle
