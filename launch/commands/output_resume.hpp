/// What a file of results was made from, so that --resume continues only with the same. It lies beside the
/// file, as .NAME.heddle: a line of JSON, and then a line for each window of the input.
#pragma once

#include <deque>
#include <map>

#include "io/storage/checksum.hpp"
#include "io/text/line_reader.hpp"
#include "launch/commands/result_writer.hpp"

namespace heddle {

/// The command, its models and each flag that bears on the results, by the names that a message gives them.
using ResultSettings = std::map<std::string, std::string>;

class OutputResume {
 public:
  /// The `results` must outlive it, and have opened their file before any other call.
  OutputResume(const ResultWriter& results, ResultSettings settings)
      : results_(results), settings_(std::move(settings)) {}

  /// Reads the input past the lines that are done. Refuses other settings, or other lines, than the
  /// record has. Returns the later lines that it had to read for that.
  std::deque<std::string> resume(const ResultWriter::Kept& kept, LineReader& input);

  /// Records the next lines of input, before their results are written.
  void add(std::span<const std::string> lines, std::string_view results);

  /// Renames the record as the finished results were renamed.
  void finish();

 private:
  using Windows = std::map<int64_t, std::string>;  ///< the checksum of the input up to a line

  Windows read_windows(const std::string& first_result) const;
  void add_line(const std::string& line);

  const ResultWriter& results_;
  ResultSettings settings_;
  int64_t lines_ = 0;
  Checksum input_;
  std::string first_result_;
  std::string unwritten_;  ///< lines of the record
  std::optional<File> file_;
};

}  // namespace heddle
