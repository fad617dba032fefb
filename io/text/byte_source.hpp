/// Bytes as they arrive: those of a file, or those that are unpacked from another source.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

namespace heddle {

using Deadline = std::chrono::steady_clock::time_point;

class ByteSource {
 public:
  static constexpr size_t block_bytes = 1 << 14;

  ByteSource() = default;
  virtual ~ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  /// About a block at most, and perhaps nothing.
  std::string read() { return !unread_.empty() || ended_ ? std::exchange(unread_, "") : fetch(); }
  /// Makes these the next bytes that are read.
  void unread(std::string_view bytes) { unread_.insert(0, bytes); }
  /// Waits until `read` would not, or else for the deadline.
  bool ready_by(Deadline deadline) const { return !unread_.empty() || ended_ || can_fetch_by(deadline); }

  /// Whether there is no more, for whatever reason.
  bool ended() const { return ended_ && unread_.empty(); }
  /// What cut the bytes short, and the fix; empty if nothing did.
  const std::string& fault() const { return fault_; }
  /// The name of the file that they are, if they come out of an archive.
  virtual std::string member() const { return ""; }

 protected:
  virtual std::string fetch() = 0;
  virtual bool can_fetch_by(Deadline deadline) const = 0;

  /// The first fault stands.
  void end(std::string fault = "") {
    ended_ = true;
    if (fault_.empty()) fault_ = std::move(fault);
  }

 private:
  std::string unread_;
  bool ended_ = false;
  std::string fault_;
};

constexpr std::string_view gzip_mark = "\x1F\x8B";

/// Unpacks gzip of one member or many. Padding after the last is ignored, but not what may be more text.
std::unique_ptr<ByteSource> gunzipped(std::unique_ptr<ByteSource> compressed);

/// Unpacks the `format` xz, bzip2, zstd or lz4, or a zip or tar of one file. Folders, and the files that
/// macOS adds, do not count as files. Messages call the archive `path`.
std::unique_ptr<ByteSource> extracted(std::unique_ptr<ByteSource> compressed, std::string_view format,
                                      const std::filesystem::path& path);

}  // namespace heddle
