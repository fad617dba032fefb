/// A file's bytes as characters, which ICU decodes. LineReader cuts them into lines.
#pragma once

#include <unicode/ucnv.h>

#include "io/text/byte_stream.hpp"

namespace heddle {

/// What messages call a path, which may be "-".
inline std::string file_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

class TextFile {
 public:
  /// The path "-" is standard input. If it is `lenient`, bytes that are not valid become a substitute
  /// character.
  TextFile(const std::filesystem::path& path, const std::string& encoding, bool lenient);

  /// The first few thousand bytes, unpacked and not decoded. It waits for them, and must come before `read`.
  std::string_view opening();
  /// A byte-order mark overrides it.
  void use_encoding(const std::string& encoding);

  /// The file, as messages call it.
  const std::string& name() const { return name_; }
  /// Its name inside an archive, or else its own.
  std::string inner_name() const { return bytes_.member().empty() ? name_ : bytes_.member(); }

  /// Appends the text that has arrived, up to the first fault. False once there is no more.
  bool read(std::u16string& text);
  bool ready_by(Deadline deadline) const { return !fault().empty() || bytes_.ready_by(deadline); }

  /// What cut the text short, and the fix; empty if nothing did.
  const std::string& fault() const { return fault_.empty() ? bytes_.fault() : fault_; }

 private:
  void decode(std::string_view bytes, std::u16string& text);

  std::string name_;
  ByteStream bytes_;
  bool lenient_;
  icu::LocalUConverterPointer converter_;
  std::string encoding_;
  std::string fault_;
  std::string undecoded_;
  bool started_ = false;
};

}  // namespace heddle
