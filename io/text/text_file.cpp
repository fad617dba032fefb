#include "io/text/text_file.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr unsigned block_bytes = 1U << 14;

std::string system_message() { return std::generic_category().message(errno); }

/// Why gzread gave less than it was asked for.
int status_at_end(gzFile file) {
  int status = Z_OK;
  gzerror(file, &status);
  if (status != Z_OK || gzdirect(file) != 0) return status;
  // If the input runs out just as a block fills, zlib reports a cut only when it is made to read on.
  gzclearerr(file);
  gzgetc(file);
  gzerror(file, &status);
  return status;
}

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

TextFile::TextFile(const std::filesystem::path& path, const std::string& encoding) {
  use_encoding(encoding);
  file_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"));
  if (!file_) throw InputError("cannot open {}: {}", path.string(), system_message());
  if (path != "-" && std::filesystem::is_directory(path)) {
    throw InputError("{} is a folder; name a text file, with one sentence per line", path.string());
  }
}

bool TextFile::read(std::u16string& text) {
  if (ended_ || !fault_.empty()) return false;
  const std::string bytes = unpack_block();
  if (!std::exchange(started_, true)) {
    if (const char* marked = marked_encoding(bytes)) use_encoding(marked);
  }
  decode(bytes, text);
  return true;
}

void TextFile::use_encoding(const std::string& encoding) {
  // To ICU, cp949 is IBM's code page, which garbles the Korean that Windows writes.
  const char* name = ucnv_compareNames(encoding.c_str(), "cp949") == 0 ? "windows-949" : encoding.c_str();
  UErrorCode status = U_ZERO_ERROR;
  converter_.adoptInstead(ucnv_open(name, &status));
  ucnv_setToUCallBack(converter_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status)) {
    throw InputError("unknown encoding '{}'; try utf-8, utf-16le, latin1, windows-1252 or cp949", encoding);
  }
  encoding_ = ucnv_compareNames(name, "utf-8") == 0 ? "UTF-8" : encoding;
}

std::string TextFile::unpack_block() {
  std::string bytes(block_bytes, '\0');
  bytes.resize(std::max(0, gzread(file_.get(), bytes.data(), block_bytes)));
  if (bytes.size() == block_bytes) return bytes;
  switch (status_at_end(file_.get())) {
    case Z_OK: ended_ = true; break;
    case Z_ERRNO: fault_ = "cannot be read: " + system_message(); break;
    case Z_BUF_ERROR: fault_ = "the gzip data is cut short; copy or download the file again"; break;
    default: fault_ = "the gzip data is damaged; copy or download the file again";
  }
  return bytes;
}

void TextFile::decode(std::string_view bytes, std::u16string& text) {
  const char* source = bytes.data();
  std::array<char16_t, block_bytes> units;
  UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
  while (status == U_BUFFER_OVERFLOW_ERROR) {
    status = U_ZERO_ERROR;
    char16_t* target = units.data();
    ucnv_toUnicode(converter_.getAlias(), &target, units.data() + units.size(), &source,
                   bytes.data() + bytes.size(), nullptr, static_cast<UBool>(ended_), &status);
    text.append(units.data(), target);
  }
  if (U_SUCCESS(status) || !fault_.empty()) return;
  fault_ = fmt::format("not valid {} ({}); if the text has another encoding, name it: try --encoding {}",
                       encoding_, invalid_bytes(converter_.getAlias()),
                       encoding_ == "UTF-8" ? "latin1, windows-1252 or cp949" : "utf-8");
}

}  // namespace heddle
