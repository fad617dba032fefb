/// What `translate` and `score` share: their model, the device that it runs on, and where their lines go.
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

  void add_to(CommandLine& line);
};

struct Decoder {
  explicit Decoder(const DecodingOptions& options);

  Backend backend;
  LoadedModel model;
};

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
