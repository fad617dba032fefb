/// Muon for the matrices of the linear layers, and Adam for embeddings and vectors. Muon orthogonalises each
/// matrix's Nesterov momentum. As in Liu et al. (2025), "Muon is Scalable for LLM Training", it then scales
/// the update to about the size of Adam's, so that both take the same learning rate and weight decay.
#pragma once

#include <optional>

#include "model/core/dry_run.hpp"
#include "parallel/data/whole_matrices.hpp"
#include "trainer/optim/adam.hpp"

namespace heddle {

class MuonOptimizer final : public Optimizer {
 public:
  explicit MuonOptimizer(const OptimizerSettings& settings) : settings_(settings), adam_(settings) {}

  std::vector<std::string> slots(const Parameter& parameter) const override;
  void prepare(const Placement& placement) override;
  void update(Kernels& kernels, const OwnedChunks& chunks, Update update) override;
  Overhead overhead(const Parameters& parameters, Layout layout) const override;

 private:
  /// The kernels' work for these batches, and the workspace that they need.
  static std::pair<Work, int64_t> dry_run(std::span<const MatrixBatch> batches, DType type);

  OptimizerSettings settings_;
  AdamOptimizer adam_;
  DType type_ = DType::fp32;
  std::optional<WholeMatrices> matrices_;
  Arena workspace_;
};

}  // namespace heddle
