/// A file's bytes as characters, which ICU decodes. LineReader cuts them into lines.
#pragma once

#include <unicode/ucnv.h>

#include "io/text/byte_stream.hpp"

namespace heddle {

class TextFile {
 public:
  /// The path "-" is standard input. If it is `lenient`, bytes that are not valid become a substitute
  /// character.
  TextFile(const std::filesystem::path& path, const std::string& encoding, bool lenient);

  /// Appends the text that has arrived, up to the first fault. False once there is no more.
  bool read(std::u16string& text);
  bool ready_by(Deadline deadline) const { return !fault().empty() || bytes_.ready_by(deadline); }

  /// What cut the text short, and the fix; empty if nothing did.
  const std::string& fault() const { return fault_.empty() ? bytes_.fault() : fault_; }

 private:
  void use_encoding(const std::string& encoding);
  void decode(std::string_view bytes, std::u16string& text);

  ByteStream bytes_;
  bool lenient_;
  icu::LocalUConverterPointer converter_;
  std::string encoding_;
  std::string fault_;
  std::string undecoded_;
  bool started_ = false;
};

}  // namespace heddle
