#include "launch/reports/report.hpp"

#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/experiments/experiment.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/overrides.hpp"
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

/// As the run's config has it, or else as a run has it by default.
std::string setting_of(const RunSummary& summary, const std::string& key) {
  return summary.settings.contains(key) ? summary.settings.at(key) : default_of(find_setting(key));
}

/// As validation would translate them.
Lines translated_now(const RunSummary& summary, const Lines& sources, const World& world) {
  Model model =
      Model::load(std::array{summary.folder.path()}, world, {Capability::translate, DeviceKind::cpu});
  const TranslateSettings settings{.search = {.beam = std::stoll(setting_of(summary, "valid.beam"))}};
  Lines lines;
  for (const TranslatedLine& line : model.translate(sources, settings))
    lines.push_back(line.best.front().text);
  return lines;
}

ScoredLines score_kept(const RunSummary& summary) {
  const History::Validation& logged = *summary.final_validation();
  ScoredLines scored(summary.translations, find_validation_text(summary.folder, summary.data.validation),
                     logged.tokenizer);
  // The run may have been given another validation set since.
  if (std::abs(bleu_of(scored.counts).score - logged.bleu.value_or(0)) > 0.01)
    throw InputError("its last translations do not give the BLEU in its log on its present validation set");
  scored.made_by = fmt::format("step {}, beam {}", logged.by.steps, setting_of(summary, "valid.beam"));
  return scored;
}

void translate_and_score(RunSummary& summary, const World& world) {
  const std::vector<TextPair> text = find_validation_text(summary.folder, summary.data.validation);
  summary.translations = translated_now(summary, side_of(text, &TextPair::source), world);
  summary.scored.emplace(summary.translations, text, setting_of(summary, "valid.tokenize")).made_by =
      fmt::format("{}, beam {}", summary.is(Status::State::done) ? "model.h5" : "latest checkpoint",
                  setting_of(summary, "valid.beam"));
}

/// Takes those that validation has kept, or else the model's now: of `all` lines, or of the samples.
void add_translations(RunSummary& summary, bool all, const World& world) {
  const auto attempt = [&](const char* what, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      warn("{} has no {}: {}", summary.name, what, error.what());
    }
  };
  attempt("sample translations", [&] {
    if (const std::optional<Lines> kept = kept_translations(summary)) {
      summary.translations = *kept;
      if (!summary.data.sources.empty())
        attempt("BLEU by length", [&] { summary.scored = score_kept(summary); });
    } else if (can_translate(summary)) {
      if (all) attempt("BLEU by length", [&] { translate_and_score(summary, world); });
      if (summary.translations.empty())
        summary.translations = translated_now(summary, summary.data.sources, world);
    }
  });
}

}  // namespace

int report_command(Arguments arguments, const World& world) {
  if (world.size() > 1) throw SharedError("report is one process's work; run it without a launcher", true);
  std::vector<fs::path> paths;
  fs::path out;
  std::optional<double> flops;
  bool translate = false;
  std::optional<int> threads;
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
  line.option("threads", "N|auto", "that translate (auto: one for each core)",
              into(threads, OrAuto{thread_counts}));
  line.parse(arguments);

  Experiment experiment = read_experiment(paths);
  check_output_path("--out", out, OutputKind::page);
  make_writable_folder(fs::absolute(out).parent_path());
  start_threads(threads.value_or(survey_cores(world.host()).threads));
  for (RunSummary& summary : experiment.runs) {
    if (summary.status) summary.status = with_slurm_state(*summary.status, summary.folder);
    add_translations(summary, translate, world);
  }
  write_atomically(out, report_html(experiment, flops));
  note("wrote {}", out.string());
  return exit_status::done;
}

}  // namespace heddle
