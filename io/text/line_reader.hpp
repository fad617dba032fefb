/// The one reader of text: a file or a pipe, plain or compressed, in any encoding, as lines of UTF-8.
#pragma once

#include <optional>
#include <vector>

#include "io/text/text_file.hpp"

namespace heddle {

/// LF ends a line, and CRs just before it go with it. Only in a text without any LF does CR end one. A
/// byte-order mark overrides `encoding` and is dropped. Bad text is an InputError with the file and the line,
/// thrown after the lines before it.
class LineReader {
 public:
  /// In UTF-16 code units. It bounds the memory that a file without line ends can take.
  static constexpr std::size_t longest_line = std::size_t{1} << 24;

  /// The path "-" is standard input. If it is `lenient`, bytes that are not valid become a substitute
  /// character.
  explicit LineReader(const std::filesystem::path& path, const std::string& encoding = "utf-8",
                      bool lenient = false)
      : LineReader(std::make_unique<TextFile>(path, encoding, lenient)) {}
  /// Of a file that is not yet read from, and may have lines of another `longest` length.
  explicit LineReader(std::unique_ptr<TextFile> file, std::size_t longest = longest_line)
      : file_(std::move(file)), longest_(longest) {}

  /// Gives the next line, without its end and not normalised. False at the end of the text.
  bool next(std::string& line);

  /// Waits until `next` would not, or else for the deadline.
  bool ready_by(Deadline deadline) { return find_line_end(deadline).has_value(); }

  /// The file, as messages call it.
  const std::string& name() const { return file_->name(); }
  /// Of the line last given, from 1.
  std::int64_t line_number() const { return line_number_; }

 private:
  std::optional<std::size_t> find_line_end(std::optional<Deadline> deadline);
  bool turn_to_carriage_returns();

  std::unique_ptr<TextFile> file_;
  std::size_t longest_;
  char16_t line_end_ = u'\n';
  std::u16string text_;    ///< decoded so far
  std::size_t start_ = 0;  ///< of the next line in text_
  std::int64_t line_number_ = 0;
};

std::vector<std::string> read_lines(const std::filesystem::path& path, const std::string& encoding = "utf-8");

}  // namespace heddle
