#include "io/text/text_file.hpp"

#include <fmt/ranges.h>

#include <array>
#include <span>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// The UTF-8, UTF-16 or UTF-32 that a byte-order mark names, or null. ICU knows other marks, but those are
/// also text in ASCII or Latin-1.
const char* marked_encoding(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const char* name =
      ucnv_detectUnicodeSignature(bytes.data(), static_cast<int>(bytes.size()), nullptr, &status);
  const std::string_view found = name != nullptr ? name : "";
  return found == "UTF-8" || found.starts_with("UTF-16") || found.starts_with("UTF-32") ? name : nullptr;
}

/// The bytes at which a converter stopped, as "byte 0xE4".
std::string invalid_bytes(const UConverter* converter) {
  std::array<unsigned char, 32> bytes{};
  auto count = static_cast<int8_t>(bytes.size());
  UErrorCode status = U_ZERO_ERROR;
  ucnv_getInvalidChars(converter, reinterpret_cast<char*>(bytes.data()), &count, &status);
  return fmt::format("byte{} 0x{:02X}", count == 1 ? "" : "s",
                     fmt::join(std::span(bytes).first(count), " 0x"));
}

}  // namespace

TextFile::TextFile(const std::filesystem::path& path, const std::string& encoding, bool lenient)
    : name_(file_name(path)), bytes_(path), lenient_(lenient) {
  use_encoding(encoding);
}

std::string_view TextFile::opening() {
  constexpr size_t size = 4096;
  while (undecoded_.size() < size && !bytes_.ended()) undecoded_ += bytes_.read();
  return std::string_view(undecoded_).substr(0, size);
}

bool TextFile::read(std::u16string& text) {
  constexpr size_t longest_mark = 4;
  if ((bytes_.ended() && undecoded_.empty()) || !fault_.empty()) return false;
  undecoded_ += bytes_.read();
  if (!started_) {
    if (undecoded_.size() < longest_mark && !undecoded_.ends_with('\n') && !bytes_.ended()) return true;
    if (const char* marked = marked_encoding(undecoded_)) use_encoding(marked);
    started_ = true;
  }
  decode(std::exchange(undecoded_, ""), text);
  return true;
}

void TextFile::use_encoding(const std::string& encoding) {
  // To ICU, cp949 is IBM's code page, which garbles the Korean that Windows writes.
  const char* name = ucnv_compareNames(encoding.c_str(), "cp949") == 0 ? "windows-949" : encoding.c_str();
  UErrorCode status = U_ZERO_ERROR;
  converter_.adoptInstead(ucnv_open(name, &status));
  if (!lenient_)
    ucnv_setToUCallBack(converter_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status)) {
    throw InputError("unknown encoding '{}'; try utf-8, utf-16le, latin1, windows-1252 or cp949", encoding);
  }
  encoding_ = ucnv_compareNames(name, "utf-8") == 0 ? "UTF-8" : encoding;
}

void TextFile::decode(std::string_view bytes, std::u16string& text) {
  const char* source = bytes.data();
  std::array<char16_t, ByteStream::block_bytes> units;
  const bool whole = bytes_.ended() && bytes_.fault().empty();
  UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
  while (status == U_BUFFER_OVERFLOW_ERROR) {
    status = U_ZERO_ERROR;
    char16_t* target = units.data();
    ucnv_toUnicode(converter_.getAlias(), &target, units.data() + units.size(), &source,
                   bytes.data() + bytes.size(), nullptr, static_cast<UBool>(whole), &status);
    text.append(units.data(), target);
  }
  if (U_SUCCESS(status) || !bytes_.fault().empty()) return;
  fault_ = fmt::format("not valid {} ({}); if the text has another encoding, name it: try --encoding {}",
                       encoding_, invalid_bytes(converter_.getAlias()),
                       encoding_ == "UTF-8" ? "latin1, windows-1252, cp949, shift_jis or gb18030" : "utf-8");
}

}  // namespace heddle
