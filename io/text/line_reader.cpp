#include "io/text/line_reader.hpp"

#include <unicode/unistr.h>

#include "parallel/core/messages.hpp"

namespace heddle {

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
  if (!units.empty()) icu::UnicodeString(units.data(), static_cast<int32_t>(units.size())).toUTF8String(line);

  if (++line_number_ == 1 && line.find('\0') != std::string::npos) {
    throw InputError(
        "{}:1: not text (byte 0x00); for UTF-16 without a byte-order mark, try --encoding utf-16le", name());
  }
  return true;
}

/// The place in text_ of the next line end, or its size if the file ends first.
std::optional<size_t> LineReader::find_line_end(std::optional<Deadline> deadline) {
  size_t searched = start_;
  while (true) {
    const size_t end = std::min(text_.find(line_end_, searched), text_.size());
    if (end - start_ > longest_) {
      if (turn_to_carriage_returns()) return find_line_end(deadline);
      throw InputError("{}:{}: the line is longer than {} characters; put one sentence on each line", name(),
                       line_number_ + 1, longest_);
    }
    if (end < text_.size()) return end;
    text_.erase(0, std::exchange(start_, 0));
    searched = text_.size();
    if (deadline && !file_->ready_by(*deadline)) return std::nullopt;
    if (!file_->read(text_)) break;
  }
  if (turn_to_carriage_returns()) return find_line_end(deadline);
  if (!file_->fault().empty()) throw InputError("{}:{}: {}", name(), line_number_ + 1, file_->fault());
  return text_.size();
}

/// For when no LF has come, and none can end the first line.
bool LineReader::turn_to_carriage_returns() {
  if (line_number_ > 0 || line_end_ == u'\r' || text_.find(u'\r') >= longest_) return false;
  line_end_ = u'\r';
  return true;
}

std::vector<std::string> read_lines(const std::filesystem::path& path, const std::string& encoding) {
  LineReader reader(path, encoding);
  std::vector<std::string> lines;
  for (std::string line; reader.next(line);) lines.push_back(line);
  return lines;
}

}  // namespace heddle
