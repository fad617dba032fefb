/// What the commands that use a trained model share: their models, the ranks that those run on, and how their
/// lines come.
#pragma once

#include <deque>
#include <set>

#include "launch/options/command_line.hpp"
#include "model/inference/loaded_model.hpp"
#include "model/inference/sampling.hpp"

namespace heddle {

/// The flags that say how pieces are drawn at random.
struct SamplingOptions {
  bool wanted = false;
  std::string given;  ///< one of the other flags, if any is
  Sampling sampling;

  void add_to(CommandLine& line, const std::string& help, double least_temperature);
};

/// --prefix and --no-prefix. With neither, `prefix` stays empty and the model's own is used.
void add_prefix_options(CommandLine& line, std::optional<std::string>& prefix);

struct DecodingOptions {
  std::string command;
  std::vector<ModelKind> kinds;  ///< that the command can use
  std::vector<fs::path> models;
  fs::path input = "-";
  bool resume = false;
  fs::path output = "-";
  std::string encoding = "utf-8";
  std::optional<DeviceKind> device;
  std::optional<int> threads;
  std::optional<DType> precision = DType::fp32;
  int64_t batch_tokens = 2048;
  Layout layout;
  double timeout = World::default_timeout;
  std::optional<int64_t> context;
  std::set<std::string> flags_before_paths;  ///< with their dashes, and "" for no flag

  void add_resume(CommandLine& line);
  void add_context(CommandLine& line);
  int64_t context_of(std::span<const ModelView> views) const {
    return context.value_or(
        std::max<int64_t>(2, std::min(views.front().config.max_positions, positions_of(views))));
  }

  /// Adds these options to the command's own, and reads them all, for a job of so many ranks.
  void parse(CommandLine& line, Arguments arguments, int ranks, CommandLine::Times times_a_model);
};

struct Decoder {
  /// All ranks call it together.
  Decoder(const DecodingOptions& options, const World& world);

  Backend backend;
  std::vector<StoredModel> stored;
  std::deque<LoadedModel> loaded;
  std::vector<ModelView> models;
};

/// Refuses a model of another kind, and models that cannot be an ensemble.
std::vector<StoredModel> open_models(const DecodingOptions& options, const World& world);

/// A line of JSON Lines, by its `number`, is a string or an object with one under "text" or "prompt". All
/// ranks call it together.
std::string text_in_json(const std::string& line, int64_t number);

/// Gives all ranks the next lines, up to 4,096, that `next` gives the leader; none at the end. A window ends
/// early if no further line is `ready` within moments of its first.
std::vector<std::string> next_window(
    const World& world, const std::function<bool(std::string&)>& next,
    const std::function<bool(std::chrono::steady_clock::time_point)>& ready = {});

}  // namespace heddle
