/// The beam search for one sentence. It knows no model: at each step it is given the candidate continuations
/// of each hypothesis.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

struct Hypothesis {
  std::vector<int32_t> tokens;  ///< without EOS
  int64_t parent = 0;           ///< among the live hypotheses of the step before
  double log_probability = 0;
  double score = 0;        ///< divided by the length penalty
  bool visible = false;    ///< whether its text is more than white space
  bool truncated = false;  ///< it has reached the length limit
  std::string text = {};   ///< once it has ended, or reached that limit
};

/// A blank token is only white space.
enum class TokenKind { visible, blank, eos };

struct Continuation {
  int64_t parent;  ///< among the live hypotheses
  TokenKind kind;
  int32_t token;
  double log_probability;  ///< of this token alone
};

/// Scores are ln P / ((offset + length) / (offset + 1))^alpha, with EOS counted, as in the paper.
struct LengthPenalty {
  double alpha = 0.6;
  double offset = 5;
};

class Beam {
 public:
  /// Gives the text of a hypothesis that has ended.
  using Detokenizer = std::function<std::string(const Hypothesis&)>;

  /// A hypothesis has at most `max_length` tokens, with those of the `start`. Of those that have the same
  /// text, only the best is kept.
  Beam(int64_t width, LengthPenalty penalty, int64_t max_length, Hypothesis start = {},
       Detokenizer detokenize = {})
      : width_(width),
        penalty_(penalty),
        max_length_(max_length),
        detokenize_(std::move(detokenize)),
        live_{std::move(start)} {}

  /// None once the search has ended.
  std::span<const Hypothesis> live() const { return live_; }

  /// The best first. None is blank.
  const std::vector<Hypothesis>& finished() const { return finished_; }

  /// The tokens that a live hypothesis may still gain, without EOS.
  int64_t room(int64_t parent) const { return max_length_ - std::ssize(live_[parent].tokens); }

  /// Whether such a token may follow a live hypothesis, which must end neither blank nor too long.
  bool allows(int64_t parent, TokenKind kind) const;

  /// Takes each live hypothesis's EOS, and at least its `width` likeliest other tokens.
  void advance(std::vector<Continuation> continuations);

 private:
  Hypothesis extend(const Continuation& continuation) const;
  void finish(Hypothesis ended);

  int64_t width_;
  LengthPenalty penalty_;
  int64_t max_length_;
  Detokenizer detokenize_;
  std::vector<Hypothesis> live_;
  std::vector<Hypothesis> finished_;
};

}  // namespace heddle
