/// The kernel calls that turn logits into losses and into tokens, under the rules of kernels.hpp.
#pragma once

#include <cmath>
#include <span>

#include "model/kernels/sampling.hpp"
#include "model/kernels/tokens.hpp"
#include "parallel/core/tensor.hpp"

namespace heddle {

/// What the softmax needs to know of one rank's share of one token's logits.
struct LogitSummary {
  float max;
  float sum_exp;  ///< Σ exp(logit - max)
  float sum;
  float label;           ///< the label's logit, or 0 if it is not in this share
  float difference = 0;  ///< for R-Drop: Σ exp(logit - max) · (logit - that of the token's other copy)

  HEDDLE_PORTABLE float log_sum_exp() const { return max + logf(sum_exp); }
  HEDDLE_PORTABLE float nll() const { return log_sum_exp() - label; }
  HEDDLE_PORTABLE float mean_difference() const { return difference / sum_exp; }

  /// The summary of all of a token's logits, from those of `count` shares that lie `stride` apart.
  HEDDLE_PORTABLE static LogitSummary merge(const LogitSummary* shares, int64_t count, int64_t stride) {
    LogitSummary whole = shares[0];
    for (int64_t i = 1; i < count; ++i) {
      const LogitSummary share = shares[i * stride];
      const float most = fmaxf(whole.max, share.max);
      const float earlier = expf(whole.max - most);
      const float later = expf(share.max - most);
      whole = {most, whole.sum_exp * earlier + share.sum_exp * later, whole.sum + share.sum,
               whole.label + share.label, whole.difference * earlier + share.difference * later};
    }
    return whole;
  }
};

/// Summarises each row. It may overwrite the logits with whatever suits the same device's CrossEntropy.
struct SummarizeLogits {
  static constexpr const char* name = "SummarizeLogits";

  Tensor logits;
  Range ids;  ///< of its columns
  std::span<const Token> tokens;
  Tensor summaries;         ///< fp32, a dense row of LogitSummary per token
  bool two_copies = false;  ///< for R-Drop: rows 2i and 2i + 1 are one token under two dropout masks
};

/// With p the softmax over all shares and q the label smoothed over the vocabulary:
/// losses[i] = (-Σ q ln p, -ln p[label]) and, unless `weight` is 0, logits = weight · (p - q).
/// Both are zero for a token with no label.
///
/// With two copies, whose softmaxes are p and p′, each one's first loss gains r_drop / 4 · (KL(p ‖ p′) +
/// KL(p′ ‖ p)), and the logits become `weight` times the gradient of the sum of those losses.
struct CrossEntropy {
  static constexpr const char* name = "CrossEntropy";

  SummarizeLogits local;  ///< as it was run, or else to be run as a part of this call
  Tensor summaries;       ///< those of every rank, one rank after another; left out if `local` is yet to run
  int64_t vocabulary;
  float smoothing;
  float weight;
  Tensor losses;  ///< fp32, [rows, 2]
  float r_drop = 0;

  /// The same call for after `local` has run, where that has the whole vocabulary.
  CrossEntropy summarized() const {
    CrossEntropy later = *this;
    later.summaries = local.summaries;
    return later;
  }

  /// Of all of a token's logits.
  HEDDLE_PORTABLE LogitSummary summary_of(int64_t row) const {
    const int64_t rows = local.logits.rows;
    const auto* const first = reinterpret_cast<const LogitSummary*>(summaries.data);
    return LogitSummary::merge(first + row, summaries.rows / rows, rows);
  }

  /// What smoothing gives to each token of the vocabulary.
  HEDDLE_PORTABLE float even_mass() const { return smoothing / static_cast<float>(vocabulary); }

  /// -Σ q ln p, from the summary of all of a token's logits.
  HEDDLE_PORTABLE float smoothed_loss(const LogitSummary& whole) const {
    return (1 - smoothing) * whole.nll() + smoothing * whole.log_sum_exp() - even_mass() * whole.sum;
  }

  /// The first loss of one of two copies.
  HEDDLE_PORTABLE float r_drop_loss(const LogitSummary& own, const LogitSummary& other) const {
    return smoothed_loss(own) + r_drop / 4 * (own.mean_difference() + other.mean_difference());
  }
};

struct Candidate {
  float logit;
  int32_t id;
};

/// The `count` ≤ ids.size() largest logits of each row, best first; of equal ones, the lower id first.
struct TopLogits {
  static constexpr const char* name = "TopLogits";

  Tensor logits;
  Range ids;
  int64_t count;
  std::span<Candidate> best;  ///< [rows, count]
};

/// What one row's sample depends on, beside its probabilities.
struct Draw {
  Random random;
  uint32_t allowed;  ///< the tokens whose kind has one of these bits may be drawn, and there is such a token
};

struct Sampled {
  float probability;
  int32_t id;
};

/// For each draw, `sample_index` of its row's weights.
struct Sample {
  static constexpr const char* name = "Sample";

  Tensor probabilities;            ///< fp32, [rows, vocabulary]
  std::span<const uint8_t> kinds;  ///< of each token
  std::span<const Draw> draws;     ///< of the first rows
  Sampling sampling;
  Tensor weights;  ///< like the probabilities, and overwritten
  std::span<Sampled> sampled;

  HEDDLE_PORTABLE static float weight(const Draw& draw, uint8_t kind, float probability) {
    return (draw.allowed & kind) != 0 ? weight_of_allowed(probability) : 0;
  }
};

}  // namespace heddle
