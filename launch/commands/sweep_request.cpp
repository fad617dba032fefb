#include "launch/commands/sweep_request.hpp"

#include <fmt/ranges.h>

#include "launch/commands/train_start.hpp"
#include "launch/experiments/experiment.hpp"

namespace heddle {

namespace {

using enum CheckedVariant::Standing;

/// The config.ini of a run that has ended with all that these choices ask for, and else nothing. No
/// checkpoint is read, so a finished variant needs none.
std::string record_if_over(const RunFolder& run, const Choices& choices, const Mixture& data) {
  const Status::State state = read_status(run).value_or(Status()).state;
  const bool has_ended =
      state == Status::State::diverged || (state == Status::State::done && fs::exists(run.model_file()));
  const bool same_data = read_overview(run).value_or(DataOverview()).fingerprint == data.fingerprint();
  if (!has_ended || !same_data || !fs::exists(run.config_file())) return "";
  Record record = read_record(run.config_file());
  Choices requested = record.requested();
  for (const auto& [key, value] : choices) {
    const bool is_of_the_job = find_setting(key).role == Setting::Role::placement ||
                               key == "train.time-budget" || key == "machine.memory" ||
                               key == "parallel.timeout";
    if (!is_of_the_job && value != requested[key] && value != record.values[key]) return "";
  }
  return read_file(run.config_file(), 1 << 20);
}

void check_variant(CheckedVariant& checked, const TrainRequest& request, Mixture& data, const World& world,
                   int ranks, const Resolver& resolver) {
  const RunFolder run(request.out);
  const std::string record = world.from_leader([&] { return record_if_over(run, request.choices, data); });
  if (!record.empty()) {
    check_origin(world, request, true);
    checked.resolved.record = from_ini(record, run.config_file());
    checked.resolved.settings = settings_of(checked.resolved.record.values);
    checked.standing = ended;
    checked.remark = world.from_leader([&] { return name_of(read_status(run).value_or(Status()).state); });
    return;
  }
  Beginning beginning = find_beginning(world, request, data, ranks);
  checked.resolved = resolver(checked.variant, beginning.choices, data);
  world.together([&] { settle_beginning(beginning, checked.resolved.record, request, data, false); });
  checked.step = beginning.start.state.progress.step;
}

/// Such as when model.layers is varied, and a config has set the depth of each stack.
void warn_of_twins(std::span<const CheckedVariant> variants) {
  std::map<Choices, std::string> seen;
  for (const CheckedVariant& one : variants) {
    Choices values = one.resolved.record.values;
    if (values.erase("model.layers") == 0) continue;
    const auto [twin, is_new] = seen.emplace(values, one.variant.name);
    if (!is_new) warn("the variants {} and {} come to the same settings", twin->second, one.variant.name);
  }
}

}  // namespace

TrainRequest SweepRequest::training_of(const Variant& variant) const {
  TrainRequest request = common;
  request.out = folder().run(variant.name).path();
  request.choices = variant.choices;
  if (!request.trace.file.empty()) request.trace.file = request.out / request.trace.file.filename();
  return request;
}

SweepRequest read_sweep_request(Arguments arguments) {
  SweepRequest request;
  std::vector<Axis> grid;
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
  line.option("vary", "KEY=A,B,...", "values of a setting, or of config; repeat it for a grid", into(grid),
              CommandLine::Times::any);
  line.option("file", "NAME|FILE",
              "a shipped sweep, such as ladder or table3, or an INI file with a section for each variant",
              into(file));
  line.flag("dry-run", "list the variants with a forecast, for this job or as the next four options say",
            request.dry_run);
  request.site.add_to(line);
  const Given given = request.common.parse(line, arguments);
  if (grid.empty() && file.empty()) throw InputError("a sweep needs --vary or --file; see --help");
  if (request.site.any() && !request.dry_run) {
    throw InputError(
        "--ranks, --ranks-per-node, --gpu and --network need --dry-run; mpirun or heddle submit "
        "starts the ranks");
  }
  request.variants = variants_of(file, grid, given);
  return request;
}

CheckedSweep check_sweep(const SweepRequest& request, const World& world, int ranks,
                         const Resolver& resolver) {
  std::optional<Mixture> data;
  world.on_leader([&] { request.folder().check_is_free(); });
  world.together([&] { data.emplace(request.common.data); });
  CheckedSweep sweep{data->vocabulary().size()};
  for (const Variant& variant : request.variants) {
    CheckedVariant& checked = sweep.variants.emplace_back(CheckedVariant{variant});
    try {
      check_variant(checked, request.training_of(variant), *data, world, ranks, resolver);
    } catch (const SharedError& error) {
      if (!error.bad_input()) throw;
      checked.standing = dynamic_cast<const NoWholeCheckpoint*>(&error) != nullptr ? damaged : refused;
      checked.remark = error.what();
    }
  }
  if (!world.leads()) return sweep;
  warn_of_twins(sweep.variants);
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

void CheckedSweep::publish(const SweepFolder& sweep) const {
  SweepList list{vocabulary};
  for (const auto& [variant, standing, remark, resolved, step] : variants) {
    list.variants.push_back({variant.name, variant.own,
                             resolved.record.values.empty() ? "" : to_ini(resolved.record),
                             standing == damaged ? remark : ""});
  }
  for (const SweepList::Entry& earlier : (sweep.exists() ? sweep.read() : SweepList()).variants) {
    const RunFolder run = sweep.run(earlier.name);
    if (std::ranges::count(list.variants, earlier.name, &SweepList::Entry::name) > 0 || !run.exists())
      continue;
    note("{} stays, but is no variant of this command and so leaves the results", run.path().string());
  }
  sweep.write(list);
  write_results(sweep);
}

}  // namespace heddle
