/// The options that translate, generate, score, fill and embed share, and the model that they name.
#pragma once

#include <set>

#include "launch/options/command_line.hpp"
#include "model/inference/model.hpp"

namespace heddle {

/// --sample, and the flags that shape its distribution.
struct SamplingOptions {
  bool wanted = false;
  std::string given;  ///< one of the other flags, if any is
  Sampling sampling;

  void add_to(CommandLine& line, const std::string& help, double least_temperature);
};

/// --repetition-penalty, --no-repeat-ngram-size and --min-new-tokens.
void add_penalty_options(CommandLine& line, Penalties& penalties);

/// --prefix and --no-prefix. With neither, `prefix` stays empty and the model's own is used.
void add_prefix_options(CommandLine& line, std::optional<std::string>& prefix);

struct InferenceOptions {
  LoadOptions load;
  std::vector<fs::path> models;
  fs::path input = "-";
  fs::path sources;                   ///< of the input, for score
  std::optional<std::string> prompt;  ///< the one text to read, in place of the input
  bool resume = false;
  fs::path output = "-";
  std::string encoding = "utf-8";
  std::optional<int> threads;
  double timeout = World::default_timeout;
  std::set<std::string> flags_before_paths;  ///< with their dashes, and "" for no flag

  std::string command() const { return name_of(load.needed); }

  void add_resume(CommandLine& line);
  void add_context(CommandLine& line);

  /// Adds these options to the command's own, and reads them all, for a job of so many ranks.
  void parse(CommandLine& line, Arguments arguments, int ranks, CommandLine::Times times_a_model);
};

/// All ranks call it together.
Model load_model(const InferenceOptions& options, const World& world);

/// Each checks the arguments of its command, for `heddle submit`.
InferenceOptions read_translate(Arguments arguments, int ranks);
InferenceOptions read_generate(Arguments arguments, int ranks);
InferenceOptions read_fill(Arguments arguments, int ranks);
InferenceOptions read_classify(Arguments arguments, int ranks);
InferenceOptions read_embed(Arguments arguments, int ranks);
InferenceOptions read_score(Arguments arguments, int ranks);

}  // namespace heddle
