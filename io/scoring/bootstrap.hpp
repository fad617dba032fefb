/// The paired bootstrap test (Koehn, 2004) of whether two systems' BLEU on the same lines differs.
#pragma once

#include "io/scoring/bleu.hpp"

namespace heddle {

/// A system's BLEU, and that on each resample of its lines. The resamples depend on the number of lines
/// alone.
struct ResampledBleu {
  static constexpr int resamples = 1000;

  explicit ResampledBleu(std::span<const BleuCounts> lines);

  double score;
  std::vector<double> resampled;
};

/// The first system's BLEU minus the second's.
struct BleuDifference {
  BleuDifference(const ResampledBleu& first, const ResampledBleu& second);

  double difference;
  double low;  ///< these two enclose 95% of the resamples' differences
  double high;
  /// Two-sided: how often a resample's difference lies as far from their mean as `difference` does from 0.
  double p_value;
};

}  // namespace heddle
