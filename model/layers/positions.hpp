/// What encodes positions without weights: sinusoids, RoPE's angles, and the buckets of T5's relative bias.
#pragma once

#include "model/core/config.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

/// The paper's: [positions, d_model].
std::vector<float> sinusoids(int64_t positions, int64_t d_model);

/// For a RelativeBias. A decoder sees no later key, and so spends all its buckets on the earlier ones.
std::vector<int32_t> relative_buckets(const ModelConfig& config, bool causal);

/// A row for each position, on the device: the sinusoids that Embedding adds, or the angles that Rotate
/// takes.
class PositionTable {
 public:
  /// Unless the chunk `embeds`, only RoPE needs any rows.
  PositionTable(const ModelConfig& config, bool embeds);

  /// Computes the rows for sentences of up to `longest` tokens, unless it has them already.
  void extend(int64_t longest, Device& device);

  /// Left out if the model has no use for them.
  Tensor rows() const { return rows_; }

 private:
  std::function<std::vector<float>(int64_t positions)> compute_;
  Buffer memory_;
  Tensor rows_;
};

}  // namespace heddle
