#include "model/inference/beam.hpp"

#include <cmath>

namespace heddle {

using enum TokenKind;

bool Beam::allows(int64_t parent, TokenKind kind) const {
  const Hypothesis& so_far = live_[parent];
  if (kind == eos) return so_far.visible;
  return room(parent) > (so_far.visible || kind == visible ? 0 : 1);
}

Hypothesis Beam::extend(const Continuation& continuation) const {
  Hypothesis child = live_[continuation.parent];
  child.parent = continuation.parent;
  const auto length = static_cast<double>(child.tokens.size() + 1);
  if (continuation.kind != eos) child.tokens.push_back(continuation.token);
  child.visible |= continuation.kind == visible;
  child.log_probability += continuation.log_probability;
  child.score =
      child.log_probability / std::pow((penalty_.offset + length) / (penalty_.offset + 1), penalty_.alpha);
  child.truncated = std::ssize(child.tokens) >= max_length_;
  if (detokenize_ && (child.truncated || continuation.kind == eos)) child.text = detokenize_(child);
  return child;
}

void Beam::finish(Hypothesis ended) {
  const auto same =
      detokenize_ ? std::ranges::find(finished_, ended.text, &Hypothesis::text) : finished_.end();
  if (same == finished_.end()) {
    finished_.push_back(std::move(ended));
  } else if (ended.score > same->score) {
    *same = std::move(ended);
  }
}

void Beam::advance(std::vector<Continuation> continuations) {
  std::erase_if(continuations, [&](const Continuation& c) { return !allows(c.parent, c.kind); });
  std::ranges::stable_sort(continuations, std::greater(), [&](const Continuation& c) {
    return live_[c.parent].log_probability + c.log_probability;
  });

  // EOS counts only if it is among the `width` best, which makes a width of one greedy.
  std::vector<Hypothesis> next;
  for (int64_t rank = 0; rank < std::ssize(continuations) && std::ssize(next) < width_; ++rank) {
    const Continuation& continuation = continuations[rank];
    if (continuation.kind != eos) {
      Hypothesis child = extend(continuation);
      // At the limit it can only end, so its place goes to another if its text is taken.
      const auto is_taken = [&](const Hypothesis& other) { return other.text == child.text; };
      if (detokenize_ && child.truncated &&
          (std::ranges::any_of(next, is_taken) || std::ranges::any_of(finished_, is_taken)))
        continue;
      next.push_back(std::move(child));
    } else if (rank < width_) {
      finish(extend(continuation));
    }
  }
  live_ = std::move(next);

  std::ranges::stable_sort(finished_, std::greater(), &Hypothesis::score);
  if (std::ssize(finished_) < width_) return;
  finished_.resize(width_);
  if (!live_.empty() && live_.front().score <= finished_.back().score) live_.clear();
}

}  // namespace heddle
