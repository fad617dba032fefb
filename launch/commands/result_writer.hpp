/// Where a command's lines of results go: a file, or standard output for "-".
#pragma once

#include <optional>

#include "io/storage/files.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

/// A path in the same folder, whose name has more before and after it. A checksum stands for a very long
/// name.
fs::path sibling_path(const fs::path& file, std::string_view before, std::string_view after);

/// An old file stays as it is until the new results are complete. Until then they lie beside it, as
/// NAME.heddle-unfinished.
class ResultWriter {
 public:
  /// Refuses a path that check_output_path does, or that cannot be written to.
  ResultWriter(const fs::path& path, std::span<const fs::path> inputs);

  /// Whether it is a file, and no pipe or device.
  bool is_file() const { return is_file_; }
  /// The file that is to hold the results in the end, with its links followed.
  const fs::path& target() const { return target_; }
  /// The one that holds them now, once it is opened.
  const fs::path& written() const { return written_; }

  struct Kept {
    int64_t lines_done = 0;  ///< of the input
    std::string first_line;
  };

  /// Keeps the file's whole lines. If they are `numbered`, the lines of the last number may be incomplete,
  /// and are not kept. Refuses a file that another job is writing.
  Kept resume(bool numbered);

  /// Opens and locks the file, unless another job is writing it. Each of the next two does so too.
  void open();
  void write(const std::string& lines);
  /// Puts the results on the disk, under their name.
  void finish();

 private:
  InputError refusal() const;
  fs::path unfinished() const { return sibling_path(target_, "", ".heddle-unfinished"); }
  void lock(const fs::path& path);

  bool is_file_;
  fs::path target_;
  fs::path written_;  ///< the target, or the unfinished file
  int64_t kept_bytes_ = 0;
  bool is_truncated_ = false;
  std::optional<File> file_;
};

}  // namespace heddle
