#include "io/text/byte_stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using namespace std::string_view_literals;

std::string system_message() { return std::generic_category().message(errno); }

class FileSource : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path) {
    if (std::error_code unknown; path != "-" && std::filesystem::is_directory(path, unknown)) {
      throw InputError("{} is a folder; name a text file, with one sentence per line", path.string());
    }
    descriptor_ = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ < 0) throw InputError("cannot open {}: {}", path.string(), system_message());
  }
  ~FileSource() override { close(descriptor_); }

 private:
  bool can_fetch_by(Deadline deadline) const override {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Deadline::clock::now()).count();
    pollfd file{descriptor_, POLLIN};
    return poll(&file, 1, static_cast<int>(std::max<int64_t>(0, left))) > 0;
  }

  std::string fetch() override {
    std::array<char, block_bytes> block;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, block.data(), block.size()));
    if (count > 0) return {block.data(), static_cast<size_t>(count)};
    end(count < 0 ? "cannot be read: " + system_message() : "");
    return "";
  }

  int descriptor_ = -1;
};

/// libarchive would tell these itself, but waits for more bytes than a terminal's first line has.
struct Signature {
  std::string_view format;
  std::string_view bytes;
  size_t offset = 0;
  std::string_view remedy = {};  ///< for a format that is not read; {0} is the file
};

constexpr std::string_view from_parquet =
    "convert it with: python -c \"import pandas; pandas.read_parquet('{0}').to_json('table.jsonl', "
    "orient='records', lines=True)\"";
constexpr std::string_view from_7z = "unpack it with: 7z x '{0}'";

constexpr std::array signatures{
    Signature{"gzip", gzip_mark},
    Signature{"xz", "\3757zXZ"},
    Signature{"bzip2", "1AY&SY", 4},
    Signature{"bzip2", "\x17rE8P\x90", 4},  // of nothing
    Signature{"zstd", "\x28\xB5\x2F\xFD"},
    Signature{"zstd", "P*M\x18"},  // from pzstd
    Signature{"lz4", "\x04\"M\x18"},
    Signature{"zip", "PK\3\4"},
    Signature{"zip", "PK\5\6"},
    Signature{"tar", "ustar\0"sv, 257},
    Signature{"tar", "ustar  \0"sv, 257},
    Signature{"Parquet", "PAR1\x15", 0, from_parquet},
    Signature{"Parquet", "PAR1\0"sv, 0, from_parquet},
    Signature{"Arrow", "ARROW1\0"sv, 0,
              "load it with Python's pyarrow or datasets, and save it as JSON Lines"},
    Signature{"7z", "7z\xBC\xAF", 0, from_7z},
    Signature{"RAR", "Rar!\x1A", 0, from_7z}};

/// No signature has a line feed before its end, so the first line of a text never waits for this.
bool is_whole_opening(std::string_view bytes) {
  constexpr size_t longest = 265;
  return bytes.size() >= longest || bytes.find('\n') != std::string::npos || bytes.starts_with(gzip_mark);
}

const Signature* signature_of(std::string_view opening) {
  opening = opening.substr(0, opening.find('\n'));
  const auto* found = std::ranges::find_if(signatures, [&](const Signature& signature) {
    return opening.substr(std::min(opening.size(), signature.offset)).starts_with(signature.bytes);
  });
  return found == signatures.end() ? nullptr : found;
}

}  // namespace

std::string_view binary_format_of(std::string_view opening) {
  const Signature* found = signature_of(opening);
  return found == nullptr ? "" : found->format;
}

ByteStream::ByteStream(const std::filesystem::path& path)
    : path_(path), source_(std::make_unique<FileSource>(path)) {}

std::string ByteStream::fetch() {
  if (!is_unpacked_) {
    opening_ += source_->read();
    if (source_->ended() || is_whole_opening(opening_)) look_at_the_opening();
    return "";
  }
  std::string bytes = source_->read();
  if (source_->ended()) end(source_->fault());
  return bytes;
}

void ByteStream::look_at_the_opening() {
  constexpr int most_layers = 4;  // an archive can hold itself
  const std::string opening = std::exchange(opening_, "");
  source_->unread(opening);
  const Signature* found = signature_of(opening);
  if (found == nullptr || ++layers_ > most_layers) {
    is_unpacked_ = true;
  } else if (!found->remedy.empty()) {
    end(fmt::format("this is {}, and not text; {}", found->format,
                    fmt::format(fmt::runtime(found->remedy), path_.string())));
  } else {
    source_ = found->bytes == gzip_mark ? gunzipped(std::move(source_))
                                        : extracted(std::move(source_), found->format, path_);
  }
}

}  // namespace heddle
