#include "launch/commands/output_resume.hpp"

#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace heddle {

namespace {

std::string checksum_of(std::string_view text) {
  return fmt::format("{:016x}", short_checksum(std::as_bytes(std::span(text)), 0));
}

fs::path record_path(const fs::path& results) { return sibling_path(results, ".", ".heddle"); }

}  // namespace

/// None if the record is missing, or is that of an earlier file of the same name.
OutputResume::Windows OutputResume::read_windows(const std::string& first_result) const {
  std::ifstream file(record_path(results_.written()));
  std::string line;
  std::getline(file, line);
  const auto head = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!head.contains("settings") || !head.contains("first_answer") ||
      head["first_answer"] != checksum_of(first_result))
    return {};
  std::vector<std::string> changes;
  for (const auto& [name, value] : settings_) {
    const std::string before = head["settings"].value(name, "not given");
    if (before != value) changes.push_back(fmt::format("{} was {} and is now {}", name, before, value));
  }
  if (!changes.empty()) {
    throw InputError("--resume: {} was begun with other settings: {}; leave out --resume to begin anew",
                     results_.written().string(), fmt::join(changes, ", "));
  }
  Windows windows;
  std::string checksum;
  for (int64_t end = 0; file >> end >> checksum && file.get() == '\n';) windows[end] = checksum;
  return windows;
}

std::deque<std::string> OutputResume::resume(const ResultWriter::Kept& kept, LineReader& input) {
  if (kept.lines_done == 0) return {};
  first_result_ = kept.first_line;
  const Windows windows = read_windows(first_result_);
  const auto last_window = windows.lower_bound(kept.lines_done);
  const int64_t last_line = last_window == windows.end() ? kept.lines_done : last_window->first;
  std::deque<std::string> ahead;
  Checksum read;
  for (int64_t last_checked = 0; input.line_number() < last_line;) {
    std::string line;
    if (!input.next(line)) {
      throw InputError("--resume: {} has results for {} lines of an input of {} or more, but {} has only {}",
                       results_.written().string(), kept.lines_done, last_line, input.name(),
                       input.line_number());
    }
    const int64_t number = input.line_number();
    read.add(std::as_bytes(std::span<const char>(line + '\n')));
    number <= kept.lines_done ? add_line(line) : ahead.push_back(line);
    if (!windows.contains(number)) continue;
    if (windows.at(number) != read.hex()) {
      throw InputError(
          "--resume: {} has the results of another input: {} differs from it within lines {} to {}; leave "
          "out --resume to begin anew",
          results_.written().string(), input.name(), last_checked + 1, number);
    }
    last_checked = number;
    if (number < kept.lines_done) unwritten_ += fmt::format("{} {}\n", number, read.hex());
  }
  unwritten_ += fmt::format("{} {}\n", lines_, input_.hex());
  return ahead;
}

void OutputResume::add_line(const std::string& line) {
  input_.add(std::as_bytes(std::span<const char>(line + '\n')));
  ++lines_;
}

void OutputResume::add(std::span<const std::string> lines, std::string_view results) {
  if (lines.empty()) return;
  if (lines_ == 0) first_result_ = results.substr(0, results.find('\n'));
  for (const std::string& line : lines) add_line(line);
  unwritten_ += fmt::format("{} {}\n", lines_, input_.hex());
  if (file_) return file_->write(std::exchange(unwritten_, ""));
  const nlohmann::json head = {{"settings", settings_}, {"first_answer", checksum_of(first_result_)}};
  write_atomically(record_path(results_.written()), head.dump() + '\n' + std::exchange(unwritten_, ""));
  file_.emplace(record_path(results_.written()), File::Mode::append);
}

void OutputResume::finish() {
  if (file_) file_->close();
  if (lines_ == 0) {
    fs::remove(record_path(results_.target()));
  } else if (results_.written() != results_.target() && fs::exists(record_path(results_.written()))) {
    fs::rename(record_path(results_.written()), record_path(results_.target()));
  }
}

}  // namespace heddle
