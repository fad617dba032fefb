#include "trainer/optim/muon.hpp"

#include "trainer/optim/newton_schulz.hpp"

namespace heddle {

std::vector<std::string> MuonOptimizer::slots(const Parameter& parameter) const {
  if (!parameter.linear) return adam_.slots(parameter);
  return {"optimizer/muon/momentum"};
}

void MuonOptimizer::prepare(const Placement& placement) {
  type_ = placement.tensor_ranks.front()->matrix_type();
  matrices_.emplace(placement.tensor_ranks, placement.owned, *placement.stage, placement.device,
                    placement.timeline);
  workspace_ = Arena(placement.device, dry_run(matrices_->own_batches(), type_).second,
                     {"Muon's workspace", split_the_model});
}

void MuonOptimizer::update(Kernels& kernels, const OwnedChunks& chunks, Update update) {
  adam_.update(kernels, {chunks.others}, update);
  kernels.run(NesterovMomentum{chunks.linear, static_cast<float>(update.gradient_scale),
                               static_cast<float>(settings_.muon_momentum)});
  matrices_.value().transform_gradients([&](Tensor stacked, int64_t count) {
    // An orthogonal matrix has a root mean square of 1 / √(its longer side).
    const double scale = settings_.muon_scale * std::sqrt(std::max(stacked.rows / count, stacked.cols));
    orthogonalize(stacked, count, static_cast<float>(scale), type_, kernels, workspace_);
  });
  kernels.run(Sgd{chunks.linear, static_cast<float>(update.learning_rate),
                  static_cast<float>(1 - update.learning_rate * settings_.weight_decay)});
}

std::pair<Work, int64_t> MuonOptimizer::dry_run(std::span<const MatrixBatch> batches, DType type) {
  DryRun run({.type = type});
  Arena inputs;
  Arena workspace;
  for (const MatrixBatch& batch : batches) {
    const int64_t count = std::ssize(batch.matrices);
    orthogonalize(inputs.tensor(count * batch.rows, batch.cols, DType::fp32), count, 1, type, run.kernels(),
                  workspace);
  }
  return {run.take_work(), workspace.peak()};
}

/// The first rank has the costliest matrix, and about as much work as any. Another may need more memory.
Optimizer::Overhead MuonOptimizer::overhead(const Parameters& parameters, Layout layout) const {
  const int ranks = layout.tensor * layout.data;
  const std::vector<std::vector<MatrixBatch>> assigned = assign_matrices(parameters, ranks);
  int64_t bytes = 0;
  for (const std::vector<MatrixBatch>& batches : assigned) {
    const int64_t workspace = dry_run(batches, parameters.matrix_type()).second;
    bytes = std::max(bytes, workspace + WholeMatrices::bytes_for(batches, layout.tensor));
  }
  Work work = dry_run(assigned.front(), parameters.matrix_type()).first;
  for (const MatrixBatch& batch : assigned.front()) {
    work.messages += ranks > 1 ? 2 : 0;
    work.sent_bytes += 2 * static_cast<double>(batch.size() * size_of(DType::fp32)) * (ranks - 1) / ranks;
  }
  return {work, bytes};
}

}  // namespace heddle
