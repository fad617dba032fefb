/// The bytes of a file or a pipe as they arrive, unpacked if they are gzip. zlib's own gzread would wait for
/// a full buffer, and so could not answer a terminal.
#pragma once

#include <zlib.h>

#include <chrono>
#include <filesystem>
#include <string>

namespace heddle {

using Deadline = std::chrono::steady_clock::time_point;

class ByteStream {
 public:
  static constexpr size_t block_bytes = 1 << 14;

  /// The path "-" is standard input.
  explicit ByteStream(const std::filesystem::path& path);
  ~ByteStream();
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  /// Up to a block, and perhaps nothing. It waits for the file at most once.
  std::string read();
  /// Waits until `read` would not, or else for the deadline.
  bool ready_by(Deadline deadline) const;

  /// Whether there is no more, for whatever reason.
  bool ended() const { return state_ == State::ended; }
  /// What cut the bytes short, and the fix; empty if nothing did.
  const std::string& fault() const { return fault_; }

 private:
  enum class State { start, plain, in_member, after_member, ended };

  bool needs_the_file() const;
  bool fetch();
  std::string unpack();
  std::string end(std::string fault = "");

  int descriptor_;
  z_stream gzip_{};
  State state_ = State::start;
  std::string fetched_;
  bool filled_a_block_ = false;  ///< zlib may then hold more
  std::string fault_;
};

}  // namespace heddle
