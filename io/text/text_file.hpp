/// A file's bytes as characters: zlib unpacks them, and ICU decodes them. LineReader cuts them into lines.
#pragma once

#include <unicode/ucnv.h>
#include <zlib.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace heddle {

class TextFile {
 public:
  /// The path "-" is standard input.
  TextFile(const std::filesystem::path& path, const std::string& encoding);

  /// Appends a block of text, up to the first fault. False once there is no more.
  bool read(std::u16string& text);

  /// What cut the text short, and the fix; empty if nothing did.
  const std::string& fault() const { return fault_; }

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  void use_encoding(const std::string& encoding);
  std::string unpack_block();
  void decode(std::string_view bytes, std::u16string& text);

  std::unique_ptr<gzFile_s, Close> file_;
  icu::LocalUConverterPointer converter_;
  std::string encoding_;
  std::string fault_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace heddle
