#include "launch/commands/results.hpp"

#include <unistd.h>

#include <charconv>
#include <cstring>
#include <iostream>

#include "io/storage/hdf5.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

Results::Results(fs::path path, std::span<const fs::path> inputs) : path_(std::move(path)) {
  if (path_ == "-") return;
  if (access((fs::exists(path_) ? path_ : fs::absolute(path_).parent_path()).c_str(), W_OK) != 0) {
    throw refusal();
  }
  if (!fs::is_regular_file(path_)) return;
  const auto is_output = [&](const fs::path& input) {
    std::error_code absent;
    return fs::equivalent(path_, input == "-" ? "/dev/stdin" : input, absent);
  };
  if (is_hdf5(path_) || std::ranges::any_of(inputs, is_output)) {
    throw InputError("--output {} would overwrite an input or a model", path_.string());
  }
}

InputError Results::refusal() const {
  return InputError("--output {}: {}", path_.string(), std::strerror(errno));
}

int64_t Results::resume(bool numbered) {
  if (path_ == "-" || (fs::exists(path_) && !fs::is_regular_file(path_)))
    throw InputError("--resume needs an --output that is a file");
  if (lock_.emplace(path_, File::Mode::update).try_lock() == File::Lock::held_by_another) {
    throw InputError("--resume: another job is writing {}", path_.string());
  }
  // A node that crashed may have left zeros for the last that it wrote.
  const std::string hole(16, '\0');
  std::ifstream file(path_, std::ios::binary);
  int64_t answered = 0;
  int64_t bytes = 0;
  kept_bytes_ = 0;
  for (std::string line; std::getline(file, line); bytes += std::ssize(line) + 1) {
    const bool is_whole = !file.eof() && line.find(hole) == std::string::npos;
    if ((bytes == 0 && line.starts_with("\x1F\x8B")) || (is_whole && utf8(code_points(line)) != line)) {
      throw InputError("--resume: {} is not plain UTF-8, as heddle writes it", path_.string());
    }
    if (!is_whole) break;
    int64_t number = 0;
    const char* after = std::from_chars(line.data(), line.data() + line.size(), number).ptr;
    if (numbered != (*after == '\t' && number > 0 && (number == answered || number == answered + 1))) {
      throw InputError("--resume: {} was not written {} --n-best", path_.string(),
                       numbered ? "with" : "without");
    }
    if (!numbered || number > answered) {
      ++answered;
      kept_bytes_ = bytes;
    }
  }
  if (file.bad() || !file.is_open()) throw refusal();
  if (!numbered) kept_bytes_ = bytes;
  return numbered ? std::max<int64_t>(0, answered - 1) : answered;
}

void Results::write(const std::string& lines) {
  if (path_ != "-" && !file_.is_open()) {
    if (kept_bytes_) fs::resize_file(path_, *kept_bytes_);
    file_.open(path_, std::ios::binary | (kept_bytes_ ? std::ios::app : std::ios::trunc));
    if (!file_) throw refusal();
  }
  std::ostream& stream = path_ == "-" ? std::cout : file_;
  if (!(stream << lines << std::flush)) {
    throw Error("cannot write {}: {}", path_ == "-" ? "standard output" : path_.string(),
                std::strerror(errno));
  }
}

}  // namespace heddle
