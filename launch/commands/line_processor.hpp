/// Reads --input in windows of lines, as they arrive, and writes each window's results to --output.
#pragma once

#include "io/text/line_reader.hpp"
#include "launch/commands/inference_options.hpp"
#include "launch/commands/output_resume.hpp"

namespace heddle {

/// A line of JSON Lines, by its `number`, is a string or an object with one under "text" or "prompt". All
/// ranks call it together.
std::string text_in_json(const std::string& line, int64_t number);

/// Gives all ranks the next lines, up to 4,096, that `next` gives the leader; none at the end. A window ends
/// early if no further line is `ready` within moments of its first.
std::vector<std::string> next_window(const World& world, const std::function<bool(std::string&)>& next,
                                     const std::function<bool(std::chrono::steady_clock::time_point)>& ready);

/// The flags of sampling and of the penalties, for `LineProcessor::make_resumable`.
ResultSettings search_settings(const std::optional<Sampling>& sampling, const Penalties& penalties);

/// All ranks make each call together.
class LineProcessor {
 public:
  /// Gives the output for a window of lines, which come after so many others.
  using Process = std::function<std::string(std::span<const std::string> lines, int64_t before)>;

  /// Opens both files. If the output is `numbered`, each of its lines begins with the number of the input's.
  LineProcessor(const InferenceOptions& options, const World& world, bool numbered = false);

  /// For a command that has --resume: records the model and the `settings` beside the output. With that flag
  /// it skips the lines that are done, and refuses if they were done with another model or other settings.
  void make_resumable(const Model& model, ResultSettings settings);

  void process_all(const Process& process);

  /// About the line with this number, from 1.
  template <class... Args>
  void warn_of(int64_t line, fmt::format_string<Args...> text, Args&&... args) const {
    if (!results_) return;
    warn("{}: {}", reader_ ? fmt::format("{}:{}", reader_->name(), line) : "--prompt",
         fmt::format(text, std::forward<Args>(args)...));
  }

 private:
  bool next(std::string& line);
  std::vector<std::string> next_lines();

  const InferenceOptions& options_;
  const World& world_;
  bool numbered_;
  std::optional<ResultWriter> results_;  ///< the leader's alone, as are the next three
  std::optional<LineReader> reader_;
  std::optional<OutputResume> record_;
  std::deque<std::string> read_ahead_;
  int64_t lines_done_ = 0;
};

}  // namespace heddle
