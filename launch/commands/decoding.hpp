/// What `translate` and `score` share: their models, the ranks that those run on, and how their lines come.
#pragma once

#include <deque>

#include "launch/options/command_line.hpp"
#include "trainer/decoding/loaded_model.hpp"

namespace heddle {

struct DecodingOptions {
  std::vector<fs::path> models;
  fs::path output = "-";
  std::string encoding = "utf-8";
  std::optional<DeviceKind> device;
  std::optional<int> threads;
  std::optional<DType> precision = DType::fp32;
  int64_t batch_tokens = 2048;
  Layout layout;
  double timeout = World::default_timeout;

  /// Adds these options to the command's own, and reads them all, for a job of so many ranks.
  void parse(CommandLine& line, Arguments arguments, int ranks, CommandLine::Times times_a_model);
};

struct Decoder {
  /// All ranks call it together.
  Decoder(const DecodingOptions& options, const World& world);

  Backend backend;
  std::deque<LoadedModel> loaded;
  std::vector<ModelView> models;
};

/// Refuses models that cannot be an ensemble.
std::vector<StoredModel> open_models(const DecodingOptions& options, const World& world);

/// Gives all ranks the next lines, up to 4,096, that `next` gives the leader; none at the end. A window ends
/// early if no further line is `ready` within moments of its first.
std::vector<std::string> next_window(
    const World& world, const std::function<bool(std::string&)>& next,
    const std::function<bool(std::chrono::steady_clock::time_point)>& ready = {});

}  // namespace heddle
