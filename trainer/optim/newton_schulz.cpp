#include "trainer/optim/newton_schulz.hpp"

#include <utility>

namespace heddle {

/// X ← a X + (b A + c A²) X with A = X Xᵀ, five times, from X / ‖X‖. A tall X is multiplied from the right,
/// with A = Xᵀ X. The numbers are those of Jordan et al. (2024), "Muon: An optimizer for hidden layers in
/// neural networks".
void orthogonalize(Tensor stacked, int64_t count, float scale, DType type, Kernels& kernels,
                   Arena& workspace) {
  constexpr int iterations = 5;
  constexpr float a = 3.4445F;
  constexpr float b = -4.7750F;
  constexpr float c = 2.0315F;

  const Arena::Scope scope(workspace);
  const int64_t side = std::min(stacked.rows / count, stacked.cols);
  const bool tall = stacked.rows / count > side;
  const Tensor gram = workspace.tensor(count * side, side, type);
  const Tensor polynomial = workspace.tensor(count * side, side, type);
  Tensor x = workspace.tensor(stacked.rows, stacked.cols, type);
  Tensor next = type == DType::fp32 ? stacked : workspace.tensor(stacked.rows, stacked.cols, type);

  kernels.run(Normalize{stacked, count, x});
  for (int i = 1; i <= iterations; ++i) {
    const float factor = i == iterations ? scale : 1;
    kernels.run(BatchedGemm{.a = x,
                            .b = x,
                            .out = gram,
                            .count = count,
                            .transpose_a = tall,
                            .transpose_b = !tall,
                            .symmetric = true});
    kernels.run(BatchedGemm{.a = gram,
                            .b = gram,
                            .out = polynomial,
                            .count = count,
                            .symmetric = true,
                            .scale = c,
                            .addend = gram,
                            .addend_scale = b});
    kernels.run(BatchedGemm{.a = tall ? x : polynomial,
                            .b = tall ? polynomial : x,
                            .out = next,
                            .count = count,
                            .scale = factor,
                            .addend = x,
                            .addend_scale = factor * a});
    std::swap(x, next);
  }
  if (x.data != stacked.data) kernels.run(Convert{x, stacked});
}

}  // namespace heddle
