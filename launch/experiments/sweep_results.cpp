#include "launch/experiments/sweep_results.hpp"

#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "launch/experiments/experiment.hpp"

namespace heddle {

using Json = nlohmann::json;

void to_json(Json& json, const ResultLine& line) {
  const Scores& scores = line.scores;
  const auto number = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  json = {line.first_cells,
          line.last_cells,
          scores.recipe,
          scores.seed,
          scores.done,
          number(scores.nll),
          number(scores.bleu),
          scores.tokenizer,
          number(scores.accuracy),
          number(scores.macro_f1)};
}

void from_json(const Json& json, ResultLine& line) {
  const auto number = [](const Json& value) {
    return value.is_null() ? std::nullopt : std::optional(value.get<double>());
  };
  line = {json.at(0),
          json.at(1),
          {json.at(2), json.at(3), json.at(4), number(json.at(5)), number(json.at(6)), json.at(7),
           number(json.at(8)), number(json.at(9))}};
}

namespace {

/// To be raised whenever the columns change.
constexpr int cache_format = 2;

/// It changes whenever the file is replaced, even where times are in whole seconds.
std::string file_version(const fs::path& file) {
  struct stat info {};
  if (stat(file.c_str(), &info) != 0) return "";
  return fmt::format("{} {} {}.{}", info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

}  // namespace

SweepResults::SweepResults(SweepFolder sweep)
    : sweep_(std::move(sweep)), list_version_(file_version(sweep_.list_file())), list_(sweep_.read()) {
  read_cache();
}

Experiment SweepResults::rewrite() {
  if (std::exchange(has_unlisted_failures_, false)) write_list();
  while (true) {
    status_versions_.clear();
    for (size_t i = 0; i < list_.variants.size(); ++i) status_versions_.push_back(status_version(i));
    Experiment experiment = read_sweep(sweep_, list_);
    varied_ = experiment.varied;
    lines_.assign(status_versions_.size(), {});
    for (size_t i = 0; i < lines_.size(); ++i) take(i, experiment.runs[i]);
    write_table_and_cache();
    if (is_current()) return experiment;
  }
}

void SweepResults::update() {
  bool columns_hold = !lines_.empty();
  do {
    for (size_t i = 0; columns_hold && i < lines_.size(); ++i) {
      if (running_.contains(i) || status_versions_[i] != status_version(i)) columns_hold = read_again(i);
    }
    if (!columns_hold) return static_cast<void>(rewrite());
    write_table_and_cache();
  } while (!is_current());
}

void SweepResults::update(size_t variant) {
  if (lines_.empty() || !read_again(variant)) return static_cast<void>(rewrite());
  if (file_version(sweep_.results_file()) != table_version_) return update();
  write_table();
}

void SweepResults::record_failure(size_t variant, const std::string& cause) {
  SweepList::Entry& entry = list_.variants.at(variant);
  entry.failure = cause;
  entry.failed_at = fs::file_time_type::clock::now();
  // The list is as long as the sweep, so a failure that the run's own status tells waits for `rewrite`.
  has_unlisted_failures_ = read_status(sweep_.run(entry.name)).value_or(Status()).cause == cause;
  if (!has_unlisted_failures_) write_list();
  update(variant);
}

std::string SweepResults::status_version(size_t variant) const {
  return file_version(sweep_.run(list_.variants[variant].name).status_file());
}

bool SweepResults::is_current() const {
  for (size_t i = 0; i < status_versions_.size(); ++i) {
    if (status_versions_[i] != status_version(i)) return false;
  }
  return true;
}

void SweepResults::take(size_t variant, const RunSummary& summary) {
  lines_[variant] = result_line(summary, varied_);
  running_.erase(variant);
  if (summary.is(Status::State::running)) running_.insert(variant);
}

bool SweepResults::read_again(size_t variant) {
  const Scores before = lines_.at(variant).scores;
  status_versions_[variant] = status_version(variant);
  const RunSummary summary = read_variant(sweep_, list_, variant);
  take(variant, summary);
  return summary.recipe == before.recipe && summary.seed == before.seed;
}

void SweepResults::read_cache() {
  if (!fs::is_regular_file(sweep_.cache_file())) return;
  try {
    const Json cache = Json::parse(std::ifstream(sweep_.cache_file()));
    if (cache.at("version") != cache_format || cache.at("list") != list_version_) return;
    cache.at("varied").get_to(varied_);
    cache.at("stamps").get_to(status_versions_);
    cache.at("running").get_to(running_);
    cache.at("lines").get_to(lines_);
    if (lines_.size() != list_.variants.size() || status_versions_.size() != lines_.size()) lines_.clear();
  } catch (const Json::exception&) {
    lines_.clear();
  }
}

void SweepResults::write_list() {
  sweep_.write(list_);
  list_version_ = file_version(sweep_.list_file());
}

void SweepResults::write_table() {
  write_atomically(sweep_.results_file(), results_csv(varied_, lines_));
  table_version_ = file_version(sweep_.results_file());
}

void SweepResults::write_table_and_cache() {
  write_table();
  const Json cache{{"version", cache_format},    {"list", list_version_}, {"varied", varied_},
                   {"stamps", status_versions_}, {"running", running_},   {"lines", lines_}};
  write_atomically(sweep_.cache_file(), cache.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace heddle
