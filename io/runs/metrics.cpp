#include "io/runs/metrics.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "parallel/core/messages.hpp"

namespace heddle {

using Json = nlohmann::ordered_json;

namespace {

/// Where the last whole line of a step up to `last_step` ends.
int64_t bytes_up_to(const fs::path& path, int64_t last_step) {
  std::ifstream stream(path, std::ios::binary);
  int64_t seen = 0;
  int64_t kept = 0;
  for (std::string line; std::getline(stream, line) && !stream.eof();) {
    seen += std::ssize(line) + 1;
    const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!record.contains("step")) continue;
    if (record["step"] > last_step) break;
    kept = seen;
  }
  if (!stream.is_open() || stream.bad()) throw Error("cannot read {}", path.string());
  return kept;
}

}  // namespace

MetricsLog::MetricsLog(const fs::path& path, int64_t resumed_step) : file_(path, File::Mode::append) {
  file_.truncate(bytes_up_to(path, resumed_step));
}

void MetricsLog::append(const StepMetrics& metrics) {
  Json record = {{"step", metrics.step},
                 {"loss", metrics.loss},
                 {"nll", metrics.nll},
                 {"grad_norm", metrics.grad_norm},
                 {"lr", metrics.lr},
                 {"src_tokens", metrics.src_tokens},
                 {"tgt_tokens", metrics.tgt_tokens},
                 {"seconds", metrics.seconds}};
  if (metrics.valid_nll) record["valid_nll"] = *metrics.valid_nll;
  if (metrics.skipped) record["skipped"] = true;
  file_.write(record.dump() + '\n');
}

}  // namespace heddle
