#include "io/runs/events.hpp"

#include <bit>
#include <boost/crc.hpp>
#include <chrono>
#include <nlohmann/json.hpp>

#include "io/text/protobuf.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using protobuf::field;
using protobuf::little_endian;

// The numbers of the fields in TensorBoard's event.proto and summary.proto.
enum EventField { event_wall_time = 1, event_step, event_file_version, event_summary = 5, event_session = 7 };
enum ValueField { value_tag = 1, value_number };
constexpr int summary_value = 1;
constexpr int session_status = 1;
constexpr int64_t session_start = 1;

/// TensorBoard reads a folder's files in the order of their names, which go on with the time.
constexpr std::string_view event_file_start = "events.out.tfevents.";
constexpr std::string_view event_file_end = ".heddle";

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Followed by its CRC-32C, masked as TFRecord has it.
std::string with_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + little_endian<uint32_t>(std::rotr(crc.checksum(), 15) + 0xA282EAD8);
}

std::string event_record(double time, int64_t step, const std::string& what) {
  const std::string event = field(event_wall_time, time) + field(event_step, step) + what;
  return with_checksum(little_endian<uint64_t>(event.size())) + with_checksum(event);
}

/// TensorBoard groups tags by what comes before the slash, in alphabetical order: so the losses come first.
std::string group_of(const std::string& measure) {
  if (measure == "loss" || measure.ends_with("nll")) return "losses";
  if (measure.starts_with("valid_")) return "scores";
  if (measure == "lr" || measure == "grad_norm") return "optimizer";
  if (measure.ends_with("_tokens") || measure == "passes") return "progress";
  if (measure.ends_with("seconds")) return "time";
  return "resources";
}

/// A BLEU's tag names its tokeniser as the log does, so that no chart mixes two.
std::string tag_of(const std::string& key, const MetricsRecord& record) {
  std::string measure = key.substr(0, key.find('/'));
  const std::string set = key.substr(measure.size());
  const auto tokenizer = record.find("valid_tokenize" + set);
  if (measure == "valid_bleu" && tokenizer != record.end() && tokenizer->is_string())
    measure += '_' + tokenizer->get<std::string>();
  return group_of(measure) + '/' + measure + set;
}

std::string event_of(const MetricsRecord& record, double time) {
  std::string summary;
  for (const auto& [key, value] : record.items()) {
    if (key == "step" || !(value.is_number() || value.is_null())) continue;
    summary += field(summary_value, field(value_tag, tag_of(key, record)) +
                                        field(value_number, value.is_null() ? NAN : value.get<float>()));
  }
  return event_record(time, record["step"], field(event_summary, summary));
}

double seconds_of(const MetricsRecord& record) {
  return record.contains("seconds") && record["seconds"].is_number() ? record["seconds"].get<double>() : 0;
}

}  // namespace

EventLog::EventLog(const RunFolder& run)
    : path_(run.path() / fmt::format("{}{:.6f}{}", event_file_start, unix_time(), event_file_end)),
      file_(path_, File::Mode::create) {
  // The earlier steps are dated as if they had led up to now without a break.
  double time = unix_time();
  read_records(run.metrics_file(), [&](const MetricsRecord& record) { time -= seconds_of(record); });
  file_.write(event_record(time, 0, field(event_file_version, "brain.Event:2")));
  file_.write(event_record(time, 0, field(event_session, field(session_status, session_start))));
  read_records(run.metrics_file(), [&](const MetricsRecord& record) {
    file_.write(event_of(record, time += seconds_of(record)));
  });

  for (const fs::directory_entry& entry : fs::directory_iterator(run.path())) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(event_file_start) || !name.ends_with(event_file_end) || name == path_.filename())
      continue;
    // TensorBoard's Python reader never gets past a file that is deleted while it reads it.
    if (entry.file_size() > 0) {
      fs::resize_file(entry, 0);
    } else {
      fs::remove(entry);
    }
  }
}

void EventLog::append(const StepMetrics& metrics) { file_.write(event_of(record_of(metrics), unix_time())); }

}  // namespace heddle
