#include "model/inference/penalties.hpp"

#include <algorithm>
#include <iterator>

#include "model/kernels/tokens.hpp"

namespace heddle {

PenalizedTokens::PenalizedTokens(const Penalties& penalties, std::span<const int32_t> sequence,
                                 int64_t new_tokens, int32_t eos)
    : repetition_(penalties.repetition) {
  if (new_tokens < penalties.min_new_tokens) banned_.push_back(early_eos_.emplace(eos));
  const int64_t size = penalties.no_repeat_ngram;
  for (int64_t first = 0; size > 0 && first + size <= std::ssize(sequence); ++first) {
    if (std::ranges::equal(sequence.subspan(first, size - 1), sequence.last(size - 1)))
      banned_.push_back(sequence[first + size - 1]);
  }
  std::ranges::sort(banned_);

  ids_ = banned_;
  if (repetition_ != 1) ids_.insert(ids_.end(), sequence.begin(), sequence.end());
  std::erase(ids_, no_token);
  std::ranges::sort(ids_);
  ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
}

double PenalizedTokens::apply(int32_t id, double log_probability, double offset) const {
  if (!std::ranges::binary_search(ids_, id)) return log_probability;
  // Where all tokens are banned, an n-gram repeats before the text ends too early.
  if (id == early_eos_) return 2 * banned_score;
  if (std::ranges::binary_search(banned_, id)) return banned_score;
  const double score = log_probability + offset;
  return (score < 0 ? score * repetition_ : score / repetition_) - offset;
}

}  // namespace heddle
