/// Translation memories in TMX, which expat parses.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace heddle {

class TextFile;

struct TranslationUnit {
  struct Segment {
    std::string language;  ///< in lower case, such as en-us
    std::string text;      ///< without the codes of its formatting
  };

  std::int64_t line = 0;  ///< on which it begins
  std::vector<Segment> segments;
  std::string flaw;
};

/// By its first bytes. The file must not have been read from.
bool is_tmx(TextFile& file);

/// In the form of a segment's.
std::string language_tag(std::string_view typed);

class TmxReader {
 public:
  /// The encoding that the file declares overrides the one that it was opened with.
  explicit TmxReader(std::unique_ptr<TextFile> file);
  ~TmxReader();

  /// False at the end. XML that is not well formed is an InputError with the file and the line.
  bool next(TranslationUnit& unit);

  const std::string& name() const;
  /// The header's, once a unit has been read.
  const std::string& source_language() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace heddle
