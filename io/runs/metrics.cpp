#include "io/runs/metrics.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Where the last whole line of a step up to `last_step` ends.
int64_t bytes_up_to(const fs::path& path, int64_t last_step) {
  std::ifstream stream(path, std::ios::binary);
  int64_t seen = 0;
  int64_t kept = 0;
  for (std::string line; std::getline(stream, line) && !stream.eof();) {
    seen += std::ssize(line) + 1;
    const MetricsRecord record = MetricsRecord::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!record.contains("step")) continue;
    if (record["step"] > last_step) break;
    kept = seen;
  }
  if (!stream.is_open() || stream.bad()) throw Error("cannot read {}", path.string());
  return kept;
}

}  // namespace

MetricsLog::MetricsLog(const fs::path& path, int64_t resumed_step) : MetricsLog(path) {
  file_.truncate(bytes_up_to(path, resumed_step));
}

void MetricsLog::append(const StepMetrics& metrics) { file_.write(record_of(metrics).dump() + '\n'); }

MetricsRecord record_of(const StepMetrics& metrics) {
  MetricsRecord record = {{"step", metrics.step},
                          {"loss", metrics.loss},
                          {"nll", metrics.nll},
                          {"grad_norm", metrics.grad_norm},
                          {"lr", metrics.lr},
                          {"src_tokens", metrics.src_tokens},
                          {"tgt_tokens", metrics.tgt_tokens},
                          {"seconds", metrics.seconds},
                          {"compute_seconds", metrics.spent.compute},
                          {"tensor_wait_seconds", metrics.spent.tensor_wait},
                          {"pipeline_wait_seconds", metrics.spent.pipeline_wait},
                          {"data_wait_seconds", metrics.spent.data_wait},
                          {"input_wait_seconds", metrics.spent.input_wait},
                          {"model_flops_per_second", metrics.model_flops / metrics.seconds},
                          {"peak_memory_bytes", metrics.peak_bytes}};
  if (metrics.step == 0) record = {{"step", 0}};
  if (metrics.epochs) record["passes"] = *metrics.epochs;
  for (const ValidationScores& scores : metrics.validation) {
    const std::string suffix = scores.set.empty() ? "" : '/' + scores.set;
    record["valid_nll" + suffix] = scores.nll;
    if (scores.bleu) record["valid_bleu" + suffix] = *scores.bleu;
    if (scores.chrf) record["valid_chrf" + suffix] = *scores.chrf;
    if (scores.accuracy) record["valid_accuracy" + suffix] = *scores.accuracy;
    if (scores.macro_f1) record["valid_macro_f1" + suffix] = *scores.macro_f1;
    if (scores.tokenizer != unnamed_tokenizer) record["valid_tokenize" + suffix] = scores.tokenizer;
  }
  if (metrics.skipped) record["skipped"] = true;
  return record;
}

void read_records(const fs::path& log, const std::function<void(const MetricsRecord&)>& take) {
  if (!fs::is_regular_file(log)) return;
  std::ifstream stream(log, std::ios::binary);
  for (std::string line; std::getline(stream, line);) {
    const MetricsRecord record = MetricsRecord::parse(line, nullptr, /*allow_exceptions=*/false);
    if (record.contains("step") && record["step"].is_number_integer()) take(record);
  }
  if (!stream.is_open() || stream.bad()) throw InputError("cannot read {}", log.string());
}

std::vector<StepMetrics> read_metrics(const fs::path& log) {
  std::vector<StepMetrics> steps;
  read_records(log, [&](const MetricsRecord& record) {
    const auto given = [&](const char* key) -> std::optional<double> {
      if (!record.contains(key)) return std::nullopt;
      return record[key].is_number() ? record[key].get<double>() : std::numeric_limits<double>::quiet_NaN();
    };
    const auto number = [&](const char* key) { return given(key).value_or(0); };
    StepMetrics& step = steps.emplace_back(StepMetrics{
        .step = record["step"],
        .loss = number("loss"),
        .nll = number("nll"),
        .grad_norm = number("grad_norm"),
        .lr = number("lr"),
        .src_tokens = std::llround(number("src_tokens")),
        .tgt_tokens = std::llround(number("tgt_tokens")),
        .seconds = number("seconds"),
        .spent = {number("compute_seconds"), number("tensor_wait_seconds"), number("pipeline_wait_seconds"),
                  number("data_wait_seconds"), number("input_wait_seconds")},
        .model_flops = std::round(number("model_flops_per_second") * number("seconds")),
        .peak_bytes = std::llround(number("peak_memory_bytes")),
        .skipped = record.contains("skipped"),
        .epochs = given("passes")});
    const std::optional<double> nll = given("valid_nll");
    if (!nll) return;
    step.validation = {{"", *nll, given("valid_bleu"), given("valid_chrf")}};
    step.validation.front().accuracy = given("valid_accuracy");
    step.validation.front().macro_f1 = given("valid_macro_f1");
    if (const auto named = record.find("valid_tokenize"); named != record.end() && named->is_string())
      step.validation.front().tokenizer = *named;
  });
  return steps;
}

RecentSteps recent_steps(const fs::path& log) {
  constexpr std::streamoff tail_bytes = 1 << 16;
  if (!fs::is_regular_file(log)) return {};
  std::ifstream stream(log, std::ios::binary | std::ios::ate);
  stream.seekg(std::max<std::streamoff>(stream.tellg(), tail_bytes) - tail_bytes);
  RecentSteps recent;
  double steps = 0;
  for (std::string line; std::getline(stream, line);) {
    MetricsRecord record = MetricsRecord::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!record.is_object() || !record["step"].is_number() || !record["seconds"].is_number()) continue;
    recent.step = record["step"];
    recent.seconds_per_step += (record["seconds"].get<double>() - recent.seconds_per_step) / ++steps;
  }
  return recent;
}

}  // namespace heddle
