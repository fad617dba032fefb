/// Where a command's lines of results go: a file, or standard output for "-".
#pragma once

#include <fstream>
#include <optional>

#include "io/storage/files.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

/// An old file stays as it is until there is something to write.
class Results {
 public:
  /// Refuses to write over one of the inputs, or over a model.
  Results(fs::path path, std::span<const fs::path> inputs);

  /// Keeps the file's whole lines, and returns how many lines of input they answer. If they are `numbered`,
  /// the lines of the last number may be incomplete, and are not kept. Refuses a file that another job is
  /// resuming.
  int64_t resume(bool numbered);

  void write(const std::string& lines);

 private:
  InputError refusal() const;

  fs::path path_;
  std::optional<File> lock_;
  std::optional<int64_t> kept_bytes_;
  std::ofstream file_;
};

}  // namespace heddle
