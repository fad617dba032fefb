/// A file for reading, some ranges of which are held in memory.
#pragma once

#include <optional>
#include <vector>

#include "io/storage/files.hpp"

namespace heddle {

class CachedFile {
 public:
  explicit CachedFile(const fs::path& path) : path_(path), file_(std::in_place, path, File::Mode::read) {}

  /// Reads these bytes now, in one go.
  void load(Range bytes) {
    std::vector<std::byte> values(bytes.size());
    read_at(bytes.begin, values);
    held_.push_back({bytes, std::move(values)});
  }

  /// From now on, a read of what is not held opens the file for itself.
  void close() { file_.reset(); }

  /// As File's.
  void read_at(int64_t byte, std::span<std::byte> buffer) const {
    for (const auto& [bytes, values] : held_) {
      if (byte < bytes.begin || byte + std::ssize(buffer) > bytes.end) continue;
      std::copy_n(values.begin() + (byte - bytes.begin), buffer.size(), buffer.begin());
      return;
    }
    file_ ? file_->read_at(byte, buffer) : File(path_, File::Mode::read).read_at(byte, buffer);
  }

 private:
  struct Held {
    Range bytes;
    std::vector<std::byte> values;
  };

  fs::path path_;
  std::optional<File> file_;
  std::vector<Held> held_;
};

}  // namespace heddle
