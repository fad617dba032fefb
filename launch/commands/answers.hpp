/// The lines of --input as they come, and their answers on the way to --output.
#pragma once

#include "io/text/line_reader.hpp"
#include "launch/commands/decoding.hpp"
#include "launch/commands/results.hpp"

namespace heddle {

/// All ranks make each call together.
class Answers {
 public:
  /// Gives the text for a window of lines, after so many others.
  using Answer = std::function<std::string(std::span<const std::string> lines, int64_t before)>;

  /// Opens both, and with --resume passes over the lines that are answered. If answers are `numbered`, each
  /// of their lines begins with the number of the input's.
  Answers(const DecodingOptions& options, const World& world, bool numbered = false);

  void give_all(const Answer& answer);

  /// Of the line with this number, from 1.
  void warn_of(int64_t line, const std::string& remark) const;

 private:
  const World& world_;
  std::optional<Results> results_;  ///< the leader's alone, as is the reader
  std::optional<LineReader> reader_;
  int64_t answered_ = 0;
};

}  // namespace heddle
