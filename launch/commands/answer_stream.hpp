/// The lines of --input as they come, and their answers on the way to --output.
#pragma once

#include "io/text/line_reader.hpp"
#include "launch/commands/decoding.hpp"
#include "launch/commands/resume_record.hpp"

namespace heddle {

/// The flags that say how pieces are drawn, for `AnswerStream::record`.
ResultSettings sampling_settings(const std::optional<Sampling>& sampling);

/// All ranks make each call together.
class AnswerStream {
 public:
  /// Gives the text for a window of lines, after so many others.
  using Answer = std::function<std::string(std::span<const std::string> lines, int64_t before)>;

  /// Opens both. If answers are `numbered`, each of their lines begins with the number of the input's.
  AnswerStream(const DecodingOptions& options, const World& world, bool numbered = false);

  /// For a command that has --resume. With that flag it passes over the lines that are answered, unless that
  /// was with other models or other `settings`; the options' own are added to them.
  void record(const Decoder& decoder, ResultSettings settings);

  void give_all(const Answer& answer);

  /// Of the line with this number, from 1.
  void warn_of(int64_t line, const std::string& remark) const;

 private:
  bool next(std::string& line);

  const DecodingOptions& options_;
  const World& world_;
  bool numbered_;
  std::optional<ResultWriter> results_;  ///< the leader's alone, as are the next three
  std::optional<LineReader> reader_;
  std::optional<ResumeRecord> record_;
  std::deque<std::string> read_ahead_;
  int64_t answered_ = 0;
};

}  // namespace heddle
