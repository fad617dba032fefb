#include "io/text/line_reader.hpp"

#include <unicode/unistr.h>

#include "io/text/text_file.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

LineReader::LineReader(const std::filesystem::path& path, const std::string& encoding, bool lenient)
    : name_(file_name(path)), file_(std::make_unique<TextFile>(path, encoding, lenient)) {}

LineReader::~LineReader() = default;
LineReader::LineReader(LineReader&&) noexcept = default;
LineReader& LineReader::operator=(LineReader&&) noexcept = default;

bool LineReader::next(std::string& line) {
  line.clear();
  const size_t end = find_line_end(std::nullopt).value();
  const bool unended = end == text_.size();
  std::u16string_view units = std::u16string_view(text_).substr(start_, end - start_);
  start_ = unended ? end : end + 1;
  // Any line may start with a byte-order mark, since files get joined with cat.
  if (units.starts_with(u'\uFEFF')) units.remove_prefix(1);
  if (unended && units.empty()) return false;
  while (units.ends_with(u'\r')) units.remove_suffix(1);
  icu::UnicodeString(units.data(), static_cast<int32_t>(units.size())).toUTF8String(line);

  if (++line_number_ > 1) return true;
  if (line.find('\0') != std::string::npos) {
    throw InputError(
        "{}:1: not text (byte 0x00); for UTF-16 without a byte-order mark, try --encoding utf-16le", name_);
  }
  if (unended && line.find('\r') != std::string::npos) {
    warn("{} is read as one line, since a lone CR ends none; if it should, convert with tr '\\r' '\\n'",
         name_);
  }
  return true;
}

/// The place in text_ of the next LF, or its size if the file ends first.
std::optional<size_t> LineReader::find_line_end(std::optional<Deadline> deadline) {
  size_t searched = start_;
  while (true) {
    const size_t end = std::min(text_.find(u'\n', searched), text_.size());
    if (end - start_ > longest_line) {
      throw InputError("{}:{}: the line is longer than {} characters; put one sentence on each line", name_,
                       line_number_ + 1, longest_line);
    }
    if (end < text_.size()) return end;
    text_.erase(0, std::exchange(start_, 0));
    searched = text_.size();
    if (deadline && !file_->ready_by(*deadline)) return std::nullopt;
    if (!file_->read(text_)) break;
  }
  if (!file_->fault().empty()) throw InputError("{}:{}: {}", name_, line_number_ + 1, file_->fault());
  return text_.size();
}

std::string file_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

std::vector<std::string> read_lines(const std::filesystem::path& path, const std::string& encoding) {
  LineReader reader(path, encoding);
  std::vector<std::string> lines;
  for (std::string line; reader.next(line);) lines.push_back(line);
  return lines;
}

}  // namespace heddle
