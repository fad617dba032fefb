#include "io/scoring/bootstrap.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "parallel/core/random.hpp"

namespace heddle {

ResampledBleu::ResampledBleu(std::span<const BleuCounts> lines) : score(bleu_of(lines).score) {
  for (int resample = 0; resample < resamples; ++resample) {
    const Random random = Random().at("bootstrap").at(resample);
    BleuCounts sum;
    for (uint32_t i = 0; i < lines.size(); ++i) sum += lines[random.bits(i) * uint64_t{lines.size()} >> 32];
    resampled.push_back(bleu_of(sum).score);
  }
}

BleuDifference::BleuDifference(const ResampledBleu& first, const ResampledBleu& second)
    : difference(first.score - second.score) {
  constexpr int count = ResampledBleu::resamples;
  std::vector<double> differences(count);
  std::ranges::transform(first.resampled, second.resampled, differences.begin(), std::minus());
  std::ranges::sort(differences);
  low = differences[count / 40];
  high = differences[count - 1 - count / 40];
  const double mean = std::reduce(differences.begin(), differences.end()) / count;
  const auto as_far = std::ranges::count_if(
      differences, [&](double one) { return std::abs(one - mean) >= std::abs(difference); });
  p_value = static_cast<double>(as_far + 1) / (count + 1);
}

}  // namespace heddle
