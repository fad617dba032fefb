#include "launch/sweep/request.hpp"

#include <fmt/ranges.h>

#include "launch/experiments/experiment.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/resuming.hpp"
#include "launch/train/stable_checkpoint.hpp"
#include "launch/train/start.hpp"

namespace heddle {

namespace {

using enum CheckedVariant::Standing;

constexpr const char* start_anew =
    "to train it anew, rename the variant, delete its folder, or choose another --out";

/// Whether a run that has ended so could end otherwise with another value.
bool affects_the_end(const Setting& setting, Status::State state) {
  if (setting.role == SettingRole::budget || setting.key == "valid.patience" ||
      setting.key == "checkpoint.average")
    return state == Status::State::done;
  return setting.role != SettingRole::placement && setting.role != SettingRole::harmless;
}

/// "done" or "diverged" for a run that has ended with all that these overrides ask for, and else nothing. No
/// checkpoint is read, so a finished variant needs none.
std::string how_it_has_ended(const RunFolder& run, const Overrides& overrides, const Mixture& data) {
  using State = Status::State;
  const State said = read_status(run).value_or(Status()).state;
  if ((said != State::done && said != State::diverged) || !fs::exists(run.config_file())) return "";
  const State state = has_blown_up(run, History(read_metrics(run.metrics_file()))) ? State::diverged : said;
  const ConfigFile config = read_config(run.config_file());
  const Overrides values = config.completed();
  const auto is_met = [&](const auto& entry) {
    const auto& [key, value] = entry;
    return !affects_the_end(find_setting(key), state) || value == values.at(key) ||
           (value == automatic && config.chosen.contains(key));
  };
  const bool same_data = read_overview(run).value_or(DataOverview()).fingerprint == data.fingerprint();
  const bool has_checkpoints = !run.steps().empty();
  const bool lacks_its_model = state == State::done && has_checkpoints && !fs::exists(run.model_file());
  if (same_data && std::ranges::all_of(overrides, is_met)) return lacks_its_model ? "" : name_of(state);
  if (said != State::done || has_checkpoints) return "";
  throw InputError("it is done with other settings or data, and has no checkpoint to go on from; {}",
                   start_anew);
}

/// Even --allow-changes must not put new settings on an old score.
void refuse_relabelling(const Start& start, const RunSettings& now) {
  if (start.kind != Start::Kind::resumed || !start.state.is_final(now)) return;
  const std::vector<std::string> changes =
      check_changes(earlier_config(start), now, start.state.progress.step, true);
  if (!changes.empty()) throw InputError("it is done, but {}; {}", fmt::join(changes, ", "), start_anew);
}

void check_variant(CheckedVariant& checked, const TrainRequest& request, Mixture& data, const World& world,
                   int ranks, const VariantPlanner& planner) {
  const RunFolder run(request.out);
  checked.remark =
      world.from_leader([&] { return how_it_has_ended(run, request.settings.for_an_earlier_run(), data); });
  if (!checked.remark.empty()) {
    check_origin(world, request, true);
    world.together([&] { checked.plan = {read_config(run.config_file()).settings()}; });
    checked.standing = ended;
    return;
  }
  Start start = find_start(world, request, data);
  const ParallelPlan& plan =
      checked.plan.emplace(planner(checked.variant, inherited_overrides(world, request, start, ranks), data));
  start_before_a_cooldown(start, plan.settings, request, data, world);
  world.together([&] {
    refuse_relabelling(start, plan.settings);
    adapt_start(start, plan.settings, request, data, false);
  });
  checked.step = start.state.progress.step;
}

void find_trunks(std::span<CheckedVariant> variants, const SweepFolder& sweep) {
  std::multimap<int64_t, CheckedVariant*, std::greater<>> longest_first;
  for (CheckedVariant& one : variants) {
    if (one.plan && last_stable_step(one.plan->settings.train.lr) > 0)
      longest_first.emplace(one.plan->settings.train.steps, &one);
  }
  for (const auto& [steps, longer] : longest_first) {
    if (longer->standing != pending) continue;
    for (const auto& [its_steps, shorter] : longest_first) {
      if (its_steps >= steps || !passes_through(longer->plan->settings, shorter->plan->settings)) continue;
      longer->trunks.push_back(sweep.run(shorter->variant.name).path());
      longer->trunk_step = std::max(longer->trunk_step, last_stable_step(shorter->plan->settings.train.lr));
    }
  }
}

/// Such as when model.layers is varied, and a config has set the depth of each stack.
void warn_of_duplicates(std::span<const CheckedVariant> variants) {
  std::map<Overrides, std::string> seen;
  for (const CheckedVariant& one : variants) {
    if (!one.plan) continue;
    Overrides values = values_of(one.plan->settings);
    values.erase("model.layers");
    const auto [twin, is_new] = seen.emplace(values, one.variant.name);
    if (!is_new) warn("the variants {} and {} come to the same settings", twin->second, one.variant.name);
  }
}

}  // namespace

TrainRequest SweepRequest::training_of(const Variant& variant) const {
  TrainRequest request = common;
  request.out = folder().run(variant.name).path();
  request.settings = common.init.empty()
                         ? variant.settings
                         : with_fine_tuning_defaults(variant.settings, has_imported_tokenizer);
  // What the command leaves out has its default or its origin's value, and not that of an earlier command.
  for (const Setting& setting : setting_table()) {
    if (!common.from.empty() || (!common.init.empty() && setting.key.starts_with("model."))) continue;
    request.settings.values.emplace(setting.key, default_of(setting));
  }
  if (!request.trace.file.empty()) request.trace.file = request.out / request.trace.file.filename();
  return request;
}

SweepRequest read_sweep_request(Arguments arguments) {
  SweepRequest request;
  std::vector<GridAxis> grid;
  std::string file;
  CommandLine line(
      "heddle sweep [train's options] [--vary KEY=A,B,...]... [--file NAME|FILE] --data DATA --out SWEEP",
      "Trains variants one after another, each as a run in SWEEP, and keeps their scores in "
      "SWEEP/results.csv.\n"
      "It checks them all first. The same command again skips those that are done, and resumes the rest.\n"
      "Here valid.bleu and parallel.fit are true unless they are set.",
      "heddle sweep --config tiny --vary model.d-model=64,128,256 --vary train.seed=1,2 --data data --out "
      "sizes");
  line.option("out", "SWEEP", "the sweep's folder", into(request.common.out), CommandLine::Times::required);
  line.option(
      "vary", "KEY=A,B,...",
      "values of a setting, of config, or of width, which heads and d-ff follow; repeat it for a grid",
      into(grid), CommandLine::Times::any);
  line.option("file", "NAME|FILE",
              "a shipped sweep, such as ladder or table3, or an INI file with a section for each variant",
              into(file));
  line.flag("dry-run", "list the variants with a forecast, for this job or as the options of a cluster say",
            request.dry_run);
  request.target.add_to(line);
  const FilesAndFlags given = request.common.parse(line, arguments);
  if (grid.empty() && file.empty()) throw InputError("a sweep needs --vary or --file; see --help");
  if (request.target.any() && !request.dry_run) {
    throw InputError(
        "--ranks, --nodes, --gpu and the other options of a cluster need --dry-run; mpirun or heddle submit "
        "starts the ranks");
  }
  request.target.read_slurm();
  request.variants = variants_of(file, grid, given);
  request.has_imported_tokenizer =
      !request.common.init.empty() && Mixture(request.common.data).vocabulary().is_imported();
  return request;
}

CheckedSweep check_sweep(const SweepRequest& request, const World& world, int ranks,
                         const VariantPlanner& planner) {
  world.on_leader([&] {
    check_output_path("--out", request.common.out, OutputKind::stored);
    request.folder().check_is_free();
  });
  const auto data = world.together([&] { return std::make_unique<Mixture>(request.common.data); });
  CheckedSweep sweep{data->vocabulary().size()};
  for (const Variant& variant : request.variants) {
    CheckedVariant& checked = sweep.variants.emplace_back(CheckedVariant{variant});
    try {
      check_variant(checked, request.training_of(variant), *data, world, ranks, planner);
    } catch (const SharedError& error) {
      if (!error.bad_input()) throw;
      checked.standing = dynamic_cast<const NoIntactCheckpoint*>(&error) != nullptr ? damaged : refused;
      checked.remark = error.what();
    }
  }
  if (request.common.init.empty() && request.common.from.empty())
    find_trunks(sweep.variants, request.folder());
  if (!world.leads()) return sweep;
  warn_of_duplicates(sweep.variants);
  if (data->validation_totals().pairs == 0) {
    warn("the data has no validation set, so the variants get no scores; prepare it with --hold-out");
  }
  return sweep;
}

void CheckedSweep::require_all() const {
  std::map<std::string, std::vector<std::string>> names_by_fault;
  for (const CheckedVariant& one : variants) {
    if (one.standing == refused) names_by_fault[one.remark].push_back(one.variant.name);
  }
  if (names_by_fault.empty()) return;
  std::string text = "no variant is started, since some cannot be:";
  for (const auto& [fault, names] : names_by_fault)
    text += fmt::format("\n  {}: {}", fmt::join(names, ", "), fault);
  throw SharedError(text, true);
}

SweepResults CheckedSweep::publish(const SweepFolder& sweep) const {
  SweepList list{vocabulary};
  std::set<std::string> names;
  for (const auto& [variant, standing, remark, plan, step, trunks, trunk_step] : variants) {
    names.insert(variant.name);
    list.variants.push_back(
        {variant.name, variant.own,
         standing == CheckedVariant::Standing::pending ? to_ini(plan.value().settings) : "",
         standing == damaged ? remark : ""});
  }
  for (const SweepList::Entry& earlier : (sweep.exists() ? sweep.read() : SweepList()).variants) {
    const RunFolder run = sweep.run(earlier.name);
    if (names.contains(earlier.name) || !run.exists()) continue;
    note("{} stays, but is no variant of this command and so leaves the results", run.path().string());
  }
  sweep.write(list);
  SweepResults results(sweep);
  results.rewrite();
  return results;
}

}  // namespace heddle
