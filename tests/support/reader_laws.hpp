/// What the text reader must make of any bytes, for the property tests and the fuzzer alike.
#pragma once

#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <sstream>

#include "io/text/byte_stream.hpp"
#include "io/text/line_reader.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

struct Reading {
  std::vector<std::string> lines;
  bool refused = false;  ///< after those lines

  friend bool operator==(const Reading&, const Reading&) = default;
};

inline void require(bool holds, std::string_view law) {
  if (!holds) throw Error("the reader breaks the law that {}", law);
}

/// The text up to the first bytes that glibc refuses, and whether that is all of it.
inline std::pair<std::string, bool> by_iconv(std::string bytes, const char* from, const char* to) {
  std::string text(4 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open(to, from);
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  return {text.substr(0, text.size() - out_left), in_left == 0};
}

/// The rules of docs/data.md, applied to all of the text at once.
inline Reading reading_by_iconv(const std::string& bytes, const char* encoding) {
  using namespace std::string_view_literals;
  for (const auto& [mark, name] : {std::pair("\xEF\xBB\xBF"sv, "utf-8"),
                                   {"\xFE\xFF", "utf-16be"},
                                   {"\xFF\xFE", "utf-16le"},
                                   {"\0\0\xFE\xFF"sv, "utf-32be"},
                                   {"\xFF\xFE\0\0"sv, "utf-32le"}}) {
    if (bytes.starts_with(mark)) encoding = name;
  }
  // glibc lets code points past U+10FFFF through, unless they have to fit UTF-16.
  const auto [units, whole] = by_iconv(bytes, encoding, "utf-16le");
  const std::string all = by_iconv(units, "utf-16le", "utf-8").first;
  const char line_end = all.find('\n') == std::string::npos ? '\r' : '\n';
  std::istringstream text(all);
  Reading reading{.refused = !whole};
  for (std::string line; std::getline(text, line, line_end);) {
    if (line.starts_with("\uFEFF")) line.erase(0, 3);
    if (text.eof() && (!whole || line.empty())) break;
    if (reading.lines.empty() && line.find('\0') != std::string::npos) return {.refused = true};
    reading.lines.push_back(line.substr(0, line.find_last_not_of('\r') + 1));
  }
  return reading;
}

inline Reading reading_by_heddle(const std::string& bytes, const char* encoding) {
  static const int file = memfd_create("text", MFD_CLOEXEC);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw Error("cannot write a file in memory");
  }
  LineReader reader(fmt::format("/proc/self/fd/{}", file), encoding);
  Reading reading;
  try {
    for (std::string line; reader.next(line);) reading.lines.push_back(line);
  } catch (const InputError& error) {
    const std::string place = fmt::format("{}:{}: ", reader.name(), reading.lines.size() + 1);
    require(std::string_view(error.what()).starts_with(place), "a refusal names the file and the next line");
    reading.refused = true;
  }
  std::string all;
  for (const std::string& line : reading.lines) {
    require(line.find('\n') == std::string::npos && !line.ends_with('\r'), "a line holds no line end");
    all += line + '\n';
  }
  require(by_iconv(all, "utf-8", "utf-16le").second, "every line is UTF-8");
  return reading;
}

inline std::string gzip_member(std::string bytes) {
  constexpr int small_window_in_gzip = 9 + 16;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, small_window_in_gzip, /*memLevel=*/1, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return packed.substr(0, stream.total_out);
}

/// Throws if the reader breaks a law. `choice` picks the encoding, and whether filler moves the bytes to
/// where the reader's first block ends. `place` picks the byte at which that block, a gzip member or the file
/// ends.
inline void check_reader(std::string bytes, uint8_t choice, uint8_t place) {
  constexpr size_t block = 1 << 14;
  constexpr std::array encodings{"utf-8", "latin1", "utf-16le", "utf-16be", "windows-1252", "cp949"};
  const char* encoding = encodings[choice % encodings.size()];
  if (choice >= 224) bytes.insert(0, block - place % (bytes.size() + 1), 'a');

  const Reading plain = reading_by_heddle(bytes, encoding);
  if (!binary_format_of(bytes).empty()) return;
  // glibc and ICU differ on the bytes that Windows' code pages leave out.
  if (choice % encodings.size() < 4) {
    require(plain == reading_by_iconv(bytes, encoding), "the lines and the refusals are iconv's");
  }

  const size_t cut = place % (bytes.size() + 1);
  const std::string first = gzip_member(bytes.substr(0, cut));
  const std::string second = gzip_member(bytes.substr(cut));
  require(reading_by_heddle(first + second, encoding) == plain, "gzip changes nothing");
  // zlib knows a member by its first two bytes.
  const std::string part = second.substr(0, 2 + place % (second.size() - 2));
  require(reading_by_heddle(first + part, encoding).refused, "gzip that is cut short is refused");
}

}  // namespace heddle
