#include "io/data/example_builder.hpp"

#include <cmath>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr double mean_span = 3;
constexpr double becomes_the_mask = 0.8;
constexpr double becomes_any_token = 0.1;

/// So many of the numbers below `limit`, ascending. Every such set is as likely.
std::vector<int64_t> choose(int64_t count, int64_t limit, Random key) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < limit; ++i) {
    const auto missing = static_cast<double>(count - std::ssize(chosen));
    if (key.uniform(i) * static_cast<double>(limit - i) < missing) chosen.push_back(i);
  }
  return chosen;
}

/// The source ends in EOS too. Both parts have a token, if the text has two.
Example split_off_prefix(std::span<const int32_t> text, Random key) {
  const int64_t tokens = std::ssize(text) - 1;
  const auto rest = text.begin() + (tokens < 2 ? 0 : 1 + key.at("prefix").bits(0) % (tokens - 1));
  Example example{{text.begin(), rest}, {rest, text.end()}};
  example.source.push_back(text.back());
  return example;
}

}  // namespace

ExampleBuilder::ExampleBuilder(Objective objective, bool has_source, double fraction,
                               const Vocabulary& vocabulary, const std::string& origin)
    : objective_(objective), has_source_(has_source), fraction_(fraction) {
  if (objective == Objective::masked_tokens) {
    if (const auto mask = vocabulary.find(mask_token)) mask_ids_.push_back(*mask);
    for (int32_t id = 0; id < vocabulary.size(); ++id) {
      if (vocabulary.is_text(id)) text_ids_.push_back(id);
    }
  } else if (objective == Objective::span_corruption) {
    while (const auto sentinel = vocabulary.find(sentinel_token(mask_ids_.size())))
      mask_ids_.push_back(*sentinel);
  } else {
    return;
  }
  if (!mask_ids_.empty()) return;
  throw InputError(
      "the vocabulary of {} has no token {}, which this objective masks text with; prepare the text with "
      "--vocab-size, or train with --model.kind decoder",
      origin, objective == Objective::span_corruption ? sentinel_token(0) : std::string(mask_token));
}

Example ExampleBuilder::build(Example stored, Random key) const {
  switch (objective_) {
    case Objective::next_token:
      return has_source_ ? split_off_prefix(stored.target, key) : Example{{}, std::move(stored.target)};
    case Objective::masked_tokens: return mask_tokens(std::move(stored.target), key);
    case Objective::span_corruption: return corrupt_spans(stored.target, key);
    default: return stored;
  }
}

Corpus ExampleBuilder::build_all(const Corpus& stored) const {
  const Random key = Random(0).at("validation");
  Corpus built;
  for (int64_t i = 0; i < stored.size(); ++i) {
    const Pair pair = stored[i];
    Example copy{{pair.source.begin(), pair.source.end()}, {pair.target.begin(), pair.target.end()}};
    built.add(build(std::move(copy), key.at(i)).pair());
  }
  return built;
}

/// Rounded up or down at random, so that short texts keep to the share too.
int64_t ExampleBuilder::count_to_mask(int64_t tokens, Random key) const {
  return std::max<int64_t>(
      1, static_cast<int64_t>(fraction_ * static_cast<double>(tokens) + key.at("count").uniform(0)));
}

/// Of the chosen tokens, 80% become the mask, 10% become any token, and 10% stay.
Example ExampleBuilder::mask_tokens(std::vector<int32_t> text, Random key) const {
  const int64_t tokens = std::ssize(text) - 1;
  std::vector<int32_t> labels = has_source_ ? text : std::vector<int32_t>(text.size(), no_label);
  for (const int64_t position : choose(count_to_mask(tokens, key), tokens, key.at("places"))) {
    const Random own = key.at("shown").at(position);
    labels[position] = text[position];
    if (own.uniform(0) < becomes_the_mask) {
      text[position] = mask_ids_.front();
    } else if (own.uniform(0) < becomes_the_mask + becomes_any_token) {
      text[position] = text_ids_[own.bits(1) % text_ids_.size()];
    }
  }
  if (has_source_) return {std::move(text), std::move(labels)};
  return {{}, std::move(labels), std::move(text)};
}

/// Each span lies in a gap of its own among the tokens that are kept, so no two touch.
Example ExampleBuilder::corrupt_spans(std::span<const int32_t> text, Random key) const {
  const int64_t tokens = std::ssize(text) - 1;
  const int64_t masked = count_to_mask(tokens, key);
  const int64_t gaps = tokens - masked + 1;
  const int64_t spans = std::clamp<int64_t>(std::llround(static_cast<double>(masked) / mean_span), 1,
                                            std::min(gaps, std::ssize(mask_ids_)));
  const std::vector<int64_t> kept_before = choose(spans, gaps, key.at("places"));
  std::vector<int64_t> last_masked = choose(spans - 1, masked - 1, key.at("lengths"));
  last_masked.push_back(masked - 1);

  Example example;
  auto next = text.begin();
  for (int64_t i = 0; i < spans; ++i) {
    const auto begin = text.begin() + kept_before[i] + (i == 0 ? 0 : last_masked[i - 1] + 1);
    example.source.insert(example.source.end(), next, begin);
    example.source.push_back(mask_ids_[i]);
    example.target.push_back(mask_ids_[i]);
    next = text.begin() + kept_before[i] + last_masked[i] + 1;
    example.target.insert(example.target.end(), begin, next);
  }
  example.source.insert(example.source.end(), next, text.end());
  example.target.push_back(text.back());
  return example;
}

}  // namespace heddle
