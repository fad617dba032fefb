#include "io/data/task.hpp"

#include <cmath>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr double mean_span = 3;
constexpr double shows_the_mask = 0.8;
constexpr double shows_any_piece = 0.1;

/// So many of the numbers below `limit`, ascending. Every such set is as likely.
std::vector<int64_t> choose(int64_t count, int64_t limit, Random key) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < limit; ++i) {
    const auto missing = static_cast<double>(count - std::ssize(chosen));
    if (key.uniform(i) * static_cast<double>(limit - i) < missing) chosen.push_back(i);
  }
  return chosen;
}

}  // namespace

Task::Task(Kind kind, double share, const Vocabulary& vocabulary, const std::string& origin)
    : kind_(kind), share_(share) {
  if (kind == Kind::masked_tokens) {
    if (const auto mask = vocabulary.find(mask_token)) marks_.push_back(*mask);
    for (int32_t id = 0; id < vocabulary.size(); ++id) {
      if (vocabulary.is_text(id)) text_pieces_.push_back(id);
    }
  } else if (kind == Kind::spans) {
    while (const auto sentinel = vocabulary.find(sentinel_token(marks_.size()))) marks_.push_back(*sentinel);
  } else {
    return;
  }
  if (!marks_.empty()) return;
  throw InputError(
      "the vocabulary of {} has no piece {}, which this model.kind hides text with; prepare the text with "
      "--vocab-size, or train with --model.kind decoder",
      origin, kind == Kind::spans ? sentinel_token(0) : std::string(mask_token));
}

Example Task::pose(Example stored, Random key) const {
  switch (kind_) {
    case Kind::next_token: return {{}, std::move(stored.target)};
    case Kind::masked_tokens: return hide_tokens(std::move(stored.target), key);
    case Kind::spans: return hide_spans(stored.target, key);
    default: return stored;
  }
}

Corpus Task::pose_for_good(const Corpus& stored) const {
  const Random key = Random(0).at("validation");
  Corpus posed;
  for (int64_t i = 0; i < stored.size(); ++i) {
    const Pair pair = stored[i];
    Example copy{{pair.source.begin(), pair.source.end()}, {pair.target.begin(), pair.target.end()}};
    posed.add(pose(std::move(copy), key.at(i)).pair());
  }
  return posed;
}

/// Rounded up or down at random, so that short texts keep to the share too.
int64_t Task::count_to_hide(int64_t pieces, Random key) const {
  return std::max<int64_t>(
      1, static_cast<int64_t>(share_ * static_cast<double>(pieces) + key.at("count").uniform(0)));
}

Example Task::hide_tokens(std::vector<int32_t> text, Random key) const {
  const int64_t pieces = std::ssize(text) - 1;
  std::vector<int32_t> labels(text.size(), no_label);
  for (const int64_t place : choose(count_to_hide(pieces, key), pieces, key.at("places"))) {
    const Random own = key.at("shown").at(place);
    labels[place] = text[place];
    if (own.uniform(0) < shows_the_mask) {
      text[place] = marks_.front();
    } else if (own.uniform(0) < shows_the_mask + shows_any_piece) {
      text[place] = text_pieces_[own.bits(1) % text_pieces_.size()];
    }
  }
  return {{}, std::move(labels), std::move(text)};
}

/// Each span lies in a gap of its own among the pieces that are kept, so no two touch.
Example Task::hide_spans(std::span<const int32_t> text, Random key) const {
  const int64_t pieces = std::ssize(text) - 1;
  const int64_t hidden = count_to_hide(pieces, key);
  const int64_t gaps = pieces - hidden + 1;
  const int64_t spans = std::clamp<int64_t>(std::llround(static_cast<double>(hidden) / mean_span), 1,
                                            std::min(gaps, std::ssize(marks_)));
  const std::vector<int64_t> kept_before = choose(spans, gaps, key.at("places"));
  std::vector<int64_t> last_hidden = choose(spans - 1, hidden - 1, key.at("lengths"));
  last_hidden.push_back(hidden - 1);

  Example example;
  auto next = text.begin();
  for (int64_t i = 0; i < spans; ++i) {
    const auto begin = text.begin() + kept_before[i] + (i == 0 ? 0 : last_hidden[i - 1] + 1);
    example.source.insert(example.source.end(), next, begin);
    example.source.push_back(marks_[i]);
    example.target.push_back(marks_[i]);
    next = text.begin() + kept_before[i] + last_hidden[i] + 1;
    example.target.insert(example.target.end(), begin, next);
  }
  example.source.insert(example.source.end(), next, text.end());
  example.target.push_back(text.back());
  return example;
}

}  // namespace heddle
