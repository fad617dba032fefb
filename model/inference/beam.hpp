/// The beam search for one sentence. It knows no model: each step, it is told what may follow each
/// hypothesis.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

struct Hypothesis {
  std::vector<int32_t> pieces;  ///< without EOS
  double log_probability = 0;
  double score = 0;                 ///< divided by the length penalty
  bool visible = false;             ///< whether its text is more than white space
  bool is_cut = false;              ///< it has met the length limit
  std::string text = {};            ///< once it has ended, or met that limit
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
  /// Gives the text of a hypothesis that has ended.
  using Speller = std::function<std::string(const Hypothesis&)>;

  /// A hypothesis has at most `longest` pieces, with those of the `start`. Of those that `spell` the same
  /// text, only the best is kept.
  Beam(int64_t width, LengthPenalty penalty, int64_t longest, Hypothesis start = {}, Speller spell = {})
      : width_(width),
        penalty_(penalty),
        longest_(longest),
        spell_(std::move(spell)),
        live_{std::move(start)} {}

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
  void finish(Hypothesis ended);

  int64_t width_;
  LengthPenalty penalty_;
  int64_t longest_;
  Speller spell_;
  std::vector<Hypothesis> live_;
  std::vector<Hypothesis> finished_;
};

}  // namespace heddle
