#include "model/kernels/sampling.hpp"

#include <cmath>
#include <numeric>
#include <vector>

namespace heddle {

namespace {

/// Of equal weights, the lower index counts as the likelier.
void keep_top_k_top_p(std::span<float> weights, const Sampling& sampling) {
  double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  // Weights below this have less than 1 - top_p all together, and need no sorting.
  const double least =
      sampling.top_k > 0 ? 0 : (1 - sampling.top_p) * total / static_cast<double>(weights.size());
  std::vector<std::pair<float, int32_t>> ranked;
  for (int32_t i = 0; i < std::ssize(weights); ++i) {
    if (weights[i] >= least) ranked.emplace_back(-weights[i], i);
  }
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(ranked)) {
    std::ranges::nth_element(ranked, ranked.begin() + sampling.top_k);
    ranked.resize(sampling.top_k);
    total = 0;
    for (const auto& [negated, index] : ranked) total -= negated;
  }
  std::ranges::sort(ranked);

  std::ranges::fill(weights, 0.0F);
  double wanted = sampling.top_p * total;
  for (const auto& [negated, index] : ranked) {
    weights[index] = -negated;
    if ((wanted += negated) <= 0) break;
  }
}

}  // namespace

int32_t sample_index(std::span<float> weights, const Sampling& sampling, Random random) {
  if (sampling.temperature != 1) {
    const float most = std::ranges::max(weights);
    const auto power = static_cast<float>(1 / sampling.temperature);
    for (float& weight : weights) weight = std::pow(weight / most, power);
  }
  if (sampling.top_k > 0 || sampling.top_p < 1) keep_top_k_top_p(weights, sampling);

  GumbelMax best;
  for (int32_t i = 0; i < std::ssize(weights); ++i) best.consider(i, weights[i], random);
  return best.index;
}

}  // namespace heddle
