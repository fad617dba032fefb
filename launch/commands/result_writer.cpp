#include "launch/commands/result_writer.hpp"

#include <unistd.h>

#include <charconv>
#include <cstring>
#include <fstream>
#include <iostream>

#include "io/storage/checksum.hpp"
#include "io/text/unicode.hpp"
#include "launch/outputs/output_path.hpp"

namespace heddle {

namespace {

/// /dev/stdout and its like may lead to a file, which the shell has opened already.
bool is_stream(const std::string& path) {
  return path == "-" || fs::is_other(path) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/");
}

}  // namespace

fs::path sibling_path(const fs::path& file, std::string_view before, std::string_view after) {
  constexpr size_t longest = 200;
  std::string name = file.filename();
  if (name.size() > longest) name = fmt::format("{:016x}", short_checksum(std::as_bytes(std::span(name)), 0));
  return file.parent_path() / fmt::format("{}{}{}", before, name, after);
}

ResultWriter::ResultWriter(const fs::path& path, std::span<const fs::path> inputs)
    : is_file_(!is_stream(path)),
      target_(is_file_ && fs::is_symlink(path) ? fs::weakly_canonical(path) : path) {
  if (!is_file_) return;
  check_output_path("--output", path, OutputKind::text, inputs);
  check_output_path("--output", unfinished(), OutputKind::text, inputs);
  if (access(fs::absolute(target_).parent_path().c_str(), W_OK) != 0) throw refusal();
  if (fs::exists(target_) && access(target_.c_str(), W_OK) != 0) throw refusal();
}

InputError ResultWriter::refusal() const {
  return InputError("--output {}: {}", target_.string(), std::strerror(errno));
}

void ResultWriter::lock(const fs::path& path) {
  written_ = path;
  if (file_.emplace(path, File::Mode::append).try_lock() == File::Lock::held_by_another)
    throw InputError("--output: another job is writing {}", path.string());
}

ResultWriter::Kept ResultWriter::resume(bool numbered) {
  lock(fs::exists(unfinished()) ? unfinished() : target_);
  // A node that crashed may have left zeros for the last that it wrote.
  const std::string hole(16, '\0');
  std::ifstream file(written_, std::ios::binary);
  Kept kept;
  int64_t bytes = 0;
  for (std::string line; std::getline(file, line); bytes += std::ssize(line) + 1) {
    if (file.eof() || line.find(hole) != std::string::npos) break;
    if (utf8(code_points(line)) != line)
      throw InputError("--resume: {} is not plain UTF-8, as heddle writes it", written_.string());
    int64_t number = 0;
    const char* after = std::from_chars(line.data(), line.data() + line.size(), number).ptr;
    if (numbered !=
        (*after == '\t' && number > 0 && (number == kept.lines_done || number == kept.lines_done + 1))) {
      throw InputError("--resume: {} was not written {} --n-best", written_.string(),
                       numbered ? "with" : "without");
    }
    if (bytes == 0) kept.first_line = line;
    if (!numbered || number > kept.lines_done) {
      ++kept.lines_done;
      kept_bytes_ = bytes;
    }
  }
  if (file.bad() || !file.is_open()) throw Error("cannot read {}", written_.string());
  if (!numbered) kept_bytes_ = bytes;
  if (numbered && kept.lines_done > 0) --kept.lines_done;
  return kept;
}

void ResultWriter::open() {
  if (file_ || target_ == "-") return;
  if (!is_file_) {
    file_.emplace(target_, File::Mode::append);
  } else if (!fs::exists(target_) || (fs::is_empty(target_) && !fs::exists(unfinished()))) {
    lock(target_);
    fs::remove(unfinished());
  } else {
    // A job that began when there was no such file is writing to the target itself.
    lock(target_);
    lock(unfinished());
    std::error_code ignored;
    fs::permissions(written_, fs::status(target_).permissions(), ignored);
  }
}

void ResultWriter::write(const std::string& lines) {
  open();
  if (is_file_ && !std::exchange(is_truncated_, true)) file_->truncate(kept_bytes_);
  if (file_) return file_->write(lines);
  if (!(std::cout << lines << std::flush))
    throw Error("cannot write standard output: {}", std::strerror(errno));
}

void ResultWriter::finish() {
  write("");
  if (!file_) return;
  file_->sync();
  file_->close();
  if (is_file_ && written_ != target_) rename_durably(written_, target_);
}

}  // namespace heddle
