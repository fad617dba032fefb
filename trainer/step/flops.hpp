/// FLOP counts from dry runs of the real blocks, so a new block or head needs no formula here. They depend on
/// the settings and the data alone, and so are equal on all ranks and devices.
#pragma once

#include "trainer/step/settings.hpp"

namespace heddle {

/// The fraction of the workload's target tokens that the head reads. A classifier's reads one in each text.
inline double label_fraction(const ModelConfig& model, const Workload& workload) {
  return model.head == HeadKind::classifier ? 1 / workload.target_tokens : model.label_fraction();
}

/// What each block executes for a batch of the workload's mean sequences, attention and activation
/// checkpointing included. Only the proportions have a meaning.
std::vector<ChunkCost> block_flops(const RunSettings& settings, const Workload& workload);

/// The FLOPs of one pair's forward and backward, as train.flops and MFU count them: without padding or
/// recomputation, and without the gradients of frozen weights, but with both of R-Drop's copies.
class ModelFlops {
 public:
  explicit ModelFlops(const ModelConfig& config, const TrainSettings& train = {});
  double of_pair(double source_tokens, double target_tokens) const;

 private:
  struct PerToken {
    double gemms;
    double attention;   ///< for each key that the token attends to
    double classifier;  ///< for the one token that it reads
  };

  static PerToken per_token(const ModelConfig& config, const std::vector<std::string>& frozen,
                            std::initializer_list<Side> sides);

  PerToken source_;
  PerToken target_;
  double cross_attention_;  ///< for each target token and each source token
  bool causal_;
  int copies_;
};

}  // namespace heddle
