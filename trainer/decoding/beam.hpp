/// The beam search for one sentence. It knows no model: each step, it is told what may follow each
/// hypothesis.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

struct Hypothesis {
  std::vector<int32_t> pieces;  ///< without EOS
  double log_probability = 0;
  double score = 0;                 ///< divided by the length penalty
  bool visible = false;             ///< whether its text is more than white space
  std::vector<int32_t> cache_rows;  ///< where its tokens' keys and values lie
};

struct Continuation {
  enum class Kind { visible, blank, end };

  int64_t parent;  ///< among the live hypotheses
  Kind kind;
  int32_t piece;
  double log_probability;  ///< of this piece alone
};

/// Scores are ln P / ((offset + length) / (offset + 1))^alpha, with EOS counted. The defaults are the
/// paper's.
struct LengthPenalty {
  double alpha = 0.6;
  double offset = 5;
};

class Beam {
 public:
  /// A hypothesis has at most `longest` pieces, with those of the `start`.
  Beam(int64_t width, LengthPenalty penalty, int64_t longest, Hypothesis start = {})
      : width_(width), penalty_(penalty), longest_(longest), live_{std::move(start)} {}

  /// None once the search has ended.
  std::span<Hypothesis> live() { return live_; }

  /// The best first. None is blank.
  const std::vector<Hypothesis>& finished() const { return finished_; }

  /// A translation is neither blank nor too long.
  bool allows(int64_t parent, Continuation::Kind kind) const;

  /// Takes each live hypothesis's end, and at least its `width` likeliest pieces of either kind.
  void advance(std::vector<Continuation> continuations);

 private:
  Hypothesis extend(const Continuation& continuation) const;

  int64_t width_;
  LengthPenalty penalty_;
  int64_t longest_;
  std::vector<Hypothesis> live_;
  std::vector<Hypothesis> finished_;
};

}  // namespace heddle
