/// What `translate` and `score` share: their model, the ranks that it runs on, and how their lines come and
/// go.
#pragma once

#include <fstream>

#include "launch/options/command_line.hpp"
#include "trainer/decoding/loaded_model.hpp"

namespace heddle {

struct DecodingOptions {
  fs::path model;
  fs::path output = "-";
  std::string encoding = "utf-8";
  std::optional<DeviceKind> device;
  std::optional<int> threads;
  std::optional<DType> precision = DType::fp32;
  int64_t batch_tokens = 2048;
  Layout layout;
  double timeout = World::default_timeout;

  /// Adds these options to the command's own, and reads them all, for a job of so many ranks.
  void parse(CommandLine& line, Arguments arguments, int ranks);
};

struct Decoder {
  /// All ranks call it together.
  Decoder(const DecodingOptions& options, const World& world);

  Backend backend;
  LoadedModel model;
};

/// Lines are read, and answered, so many at a time.
constexpr size_t window_lines = 4096;

/// Gives all ranks the next window of the lines that `next` gives the leader. Only the last is not full.
std::vector<std::string> next_window(const World& world, const std::function<bool(std::string&)>& next);

/// A file, or standard output for "-". An old file stays as it is until there is something to write.
class Results {
 public:
  /// Refuses to write over one of the inputs, or over a model.
  Results(fs::path path, std::span<const fs::path> inputs);

  void write(const std::string& lines);

 private:
  InputError refusal() const;

  fs::path path_;
  std::ofstream file_;
};

}  // namespace heddle
