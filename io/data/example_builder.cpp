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

}  // namespace

ExampleBuilder::ExampleBuilder(Objective objective, bool has_source, const Vocabulary& vocabulary)
    : objective_(objective),
      has_source_(has_source),
      starts_prompts_(vocabulary.starts_prompts()),
      source_specials_(vocabulary.source_specials()),
      target_specials_(vocabulary.target_specials()) {}

ExampleBuilder::ExampleBuilder(Objective objective, bool has_source, double fraction,
                               const Vocabulary& vocabulary, const std::string& origin)
    : ExampleBuilder(objective, has_source, vocabulary) {
  fraction_ = fraction;
  if (objective == Objective::masked_tokens) {
    if (const auto mask = vocabulary.mask()) mask_ids_.push_back(*mask);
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
  if (vocabulary.is_imported()) {
    throw InputError("the tokenizer of {} has no {}, which this objective masks text with; {}", origin,
                     objective == Objective::span_corruption ? "token " + sentinel_token(0) : "mask token",
                     !has_source         ? "train on labelled texts"
                     : vocabulary.mask() ? "give --train.objective masked-tokens"
                     : vocabulary.find(sentinel_token(0)).has_value()
                         ? "give --train.objective span-corruption"
                         : "give --train.objective next-token");
  }
  throw InputError(
      "the vocabulary of {} has no token {}, which this objective masks text with; prepare the text with "
      "--vocab-size, or train with --model.kind decoder",
      origin, objective == Objective::span_corruption ? sentinel_token(0) : std::string(mask_token));
}

ExampleBuilder ExampleBuilder::for_answers(const Vocabulary& vocabulary) {
  return {Objective::answer, false, vocabulary};
}

ExampleBuilder ExampleBuilder::for_classes(bool has_encoder, bool has_decoder, const Vocabulary& vocabulary) {
  ExampleBuilder builder(Objective::classification, has_encoder && has_decoder, vocabulary);
  builder.has_decoder_ = has_decoder;
  return builder;
}

bool ExampleBuilder::keeps_target_length() const {
  switch (objective_) {
    case Objective::next_token: return !has_source_;
    case Objective::classification: return has_source_ || !has_decoder_;
    default: return objective_ != Objective::span_corruption && objective_ != Objective::answer;
  }
}

/// A decoder reads the EOS of no prompt, answer or labelled text.
int64_t ExampleBuilder::longest(const Totals& stored) const {
  if (objective_ == Objective::classification && has_decoder_ && !has_source_ && !starts_prompts_)
    return std::max<int64_t>(1, stored.longest() - 1);
  if (objective_ != Objective::answer) return stored.longest();
  return std::max(stored.longest(), stored.longest_pair - (starts_prompts_ ? 1 : 2));
}

Example ExampleBuilder::build(Example stored, Random key) const {
  switch (objective_) {
    case Objective::next_token:
      return has_source_ ? split_off_prefix(stored.target, key) : Example{{}, std::move(stored.target)};
    case Objective::masked_tokens: return mask_tokens(std::move(stored.target), key);
    case Objective::span_corruption: return corrupt_spans(stored.target, key);
    case Objective::answer: return answer(stored);
    case Objective::classification: return classify(std::move(stored.target), stored.source.front());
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

/// As transformers' tokenizer gives it: without EOS, and behind the start token if it has one or is empty.
std::vector<int32_t> ExampleBuilder::as_prompt(std::span<const int32_t> source) const {
  std::vector<int32_t> prompt(source.begin(), source.end() - std::ssize(source_specials_.after));
  if (starts_prompts_ || prompt.empty()) prompt.insert(prompt.begin(), start_of_input);
  return prompt;
}

Example ExampleBuilder::answer(const Example& stored) const {
  const auto first = stored.target.begin() + std::ssize(target_specials_.before);
  Example example{.input = as_prompt(stored.source)};
  example.target.assign(example.input.size() - 1, no_label);
  example.target.insert(example.target.end(), first, stored.target.end());
  example.input.insert(example.input.end(), first, stored.target.end() - 1);
  return example;
}

/// An encoder is read at its first token, and a decoder at its last. A model with both reads the text in
/// each, shifted right in the decoder, and is read where that would predict the last EOS.
Example ExampleBuilder::classify(std::vector<int32_t> text, int32_t label) const {
  const auto end = text.end() - std::ssize(source_specials_.after);
  const auto first_eos = std::find(text.begin(), end, *end);
  // RoBERTa marks the second text with two separators, and not with a token type.
  const bool has_types = first_eos != end && source_specials_.between.size() == 1;
  Example example{.second_text = has_types ? static_cast<int32_t>(first_eos + 1 - text.begin()) : 0};
  int64_t position = 0;
  if (has_source_) {
    position = end - text.begin();
    // mBART's shift moves the language from behind EOS to the front.
    example.input = {source_specials_.after.size() > 1 ? text.back() : start_of_input};
    example.input.insert(example.input.end(), text.begin(), text.end() - 1);
    example.source = std::move(text);
  } else if (has_decoder_) {
    example.input = as_prompt(text);
    position = std::ssize(example.input) - 1;
  } else {
    example.input = std::move(text);
  }
  example.target.assign(example.input.size(), no_label);
  example.target[position] = label;
  return example;
}

/// Both parts have a token, if the text has two.
Example ExampleBuilder::split_off_prefix(std::span<const int32_t> text, Random key) const {
  text = target_specials_.inside(text);
  const size_t prefix = text.size() < 2 ? 0 : 1 + key.at("prefix").bits(0) % (text.size() - 1);
  return {source_specials_.around(text.first(prefix)), target_specials_.around(text.subspan(prefix))};
}

/// Rounded up or down at random, so that short texts keep to the share too.
int64_t ExampleBuilder::count_to_mask(int64_t tokens, Random key) const {
  return std::max<int64_t>(
      1, static_cast<int64_t>(fraction_ * static_cast<double>(tokens) + key.at("count").uniform(0)));
}

/// Of the chosen tokens, 80% become the mask, 10% become any token, and 10% stay.
Example ExampleBuilder::mask_tokens(std::vector<int32_t> text, Random key) const {
  const int64_t tokens = std::ssize(text) - target_specials_.count();
  std::vector<int32_t> labels = has_source_ ? text : std::vector<int32_t>(text.size(), no_label);
  for (const int64_t chosen : choose(count_to_mask(tokens, key), tokens, key.at("places"))) {
    const Random own = key.at("shown").at(chosen);
    const int64_t position = std::ssize(target_specials_.before) + chosen;
    labels[position] = text[position];
    if (own.uniform(0) < becomes_the_mask) {
      text[position] = mask_ids_.front();
    } else if (own.uniform(0) < becomes_the_mask + becomes_any_token) {
      text[position] = text_ids_[own.bits(1) % text_ids_.size()];
    }
  }
  if (has_source_) return {source_specials_.around(target_specials_.inside(text)), std::move(labels)};
  return {{}, std::move(labels), std::move(text)};
}

/// Each span lies in a gap of its own among the tokens that are kept, so no two touch.
Example ExampleBuilder::corrupt_spans(std::span<const int32_t> text, Random key) const {
  text = target_specials_.inside(text);
  const int64_t tokens = std::ssize(text);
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
  return {source_specials_.around(example.source), target_specials_.around(example.target)};
}

}  // namespace heddle
