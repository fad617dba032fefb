#include "model/inference/search.hpp"

#include <numeric>

#include "io/text/unicode.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// An imported model may generate any token, as in transformers. Its special ones add nothing to the text.
std::vector<std::optional<TokenKind>> token_kinds(const Vocabulary& vocabulary) {
  std::vector<std::optional<TokenKind>> kinds(vocabulary.size());
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.is_text(id)) {
      kinds[id] = vocabulary.is_blank(id) ? TokenKind::blank : TokenKind::visible;
    } else if (vocabulary.is_imported()) {
      kinds[id] = TokenKind::blank;
    }
  }
  kinds[vocabulary.eos()] = TokenKind::eos;
  return kinds;
}

/// As a Draw has it.
uint8_t bit_of(std::optional<TokenKind> kind) { return kind ? 1 << static_cast<int>(*kind) : 0; }

/// A repetition penalty below 1 can make any of its tokens the best. So a row's candidates are all of those,
/// and the likeliest of the others.
TopTokens top_tokens_with(std::span<const PenalizedTokens> penalized, const Softmax& softmax, int32_t eos,
                          int64_t count) {
  TopTokens top = top_tokens_of(softmax, std::ssize(penalized), eos, count);
  for (int64_t row = 0; row < std::ssize(penalized); ++row) {
    const std::vector<int32_t>& ids = penalized[row].ids();
    const std::span best = std::span(top.best).subspan(row * count, count);
    std::stable_partition(best.begin(), best.end(),
                          [&](Candidate one) { return !std::ranges::binary_search(ids, one.id); });
    std::ranges::transform(ids, best.last(ids.size()).begin(), [&](int32_t id) {
      return Candidate{log_of(softmax.row(row)[id]), id};
    });
  }
  return top;
}

/// Changes the weights of tokens that have any. If it would leave none, it changes nothing.
void penalize_weights(std::vector<float>& weights, const PenalizedTokens& penalized, double log_sum) {
  if (penalized.ids().empty()) return;
  std::vector<std::pair<int32_t, double>> changed;
  double most = 0;
  for (const int32_t id : penalized.ids()) {
    if (weights[id] == 0) continue;
    most = std::max(most, changed.emplace_back(id, penalized.apply(id, log_of(weights[id]), log_sum)).second);
  }
  std::vector<float> result = weights;
  const auto scale = static_cast<float>(std::exp(-most));
  for (float& weight : result) weight *= scale;
  for (const auto& [id, log_weight] : changed) result[id] = static_cast<float>(std::exp(log_weight - most));
  if (std::ranges::any_of(result, [](float weight) { return weight > 0; })) weights = std::move(result);
}

}  // namespace

std::vector<std::vector<Hypothesis>> Search::run(std::span<const SearchInput> inputs,
                                                 const SearchSettings& settings) {
  if (kinds_.empty()) kinds_ = token_kinds(vocabulary());
  const Penalties& penalties = settings.penalties;
  const std::span forced = forced_tokens();
  std::vector<Sentence> sentences;
  std::vector<Prompt> prompts;
  int64_t most_penalized = 0;
  for (const SearchInput& input : inputs) {
    const Sentence& one = sentences.emplace_back(start_sentence(input, std::ssize(sentences), settings));
    prompts.push_back({input.tokens, one.beam.room(0) + 1, one.behind_start});
    // The start token and EOS are the other two.
    if (penalties.any()) most_penalized = std::max(most_penalized, one.prompt_length + one.beam.room(0) + 2);
  }
  // The tokens that match a forced text need not be among the likeliest.
  const auto forces_text = [&] {
    return std::ranges::any_of(sentences, [](const Sentence& one) { return !one.forced_text.empty(); });
  };
  const auto samples = [&] { return settings.sampling || forces_text(); };
  // Each token that a penalty lowers may give its place to another.
  const auto candidates = [&, usual = usual_candidates(sentences, settings.beam)](int64_t penalized) {
    return std::min(usual + penalized, std::ssize(kinds_));
  };
  const bool rewards = penalties.repetition < 1;

  session_.prefill(
      prompts, {settings.beam, candidates(most_penalized), samples() || rewards, settings.prefill_tokens});
  for (size_t number = 0;; ++number) {
    const std::vector<NextToken> step = next_step(sentences, settings);
    if (step.empty()) break;
    const std::vector<PenalizedTokens> penalized = penalized_tokens(sentences, penalties);
    if (number < forced.size()) {
      session_.decode(step, 1);
      for (Sentence& sentence : sentences) sentence.beam.advance({{0, TokenKind::blank, forced[number], 0}});
    } else if (settings.sampling && !penalties.any() && !forces_text() && session_.can_decode_samples()) {
      sample_on_device(sentences, step, *settings.sampling);
    } else if (samples()) {
      sample_on_host(sentences, session_.decode_softmax(step), penalized,
                     settings.sampling.value_or(Sampling{.top_k = 1}));
    } else {
      int64_t count = 0;
      for (const PenalizedTokens& row : penalized) count = std::max(count, candidates(std::ssize(row.ids())));
      extend_beams(sentences,
                   rewards
                       ? top_tokens_with(penalized, session_.decode_softmax(step), vocabulary().eos(), count)
                       : session_.decode(step, count),
                   penalized, settings.beam == 1);
    }
  }

  std::vector<std::vector<Hypothesis>> results;
  for (const Sentence& sentence : sentences) {
    for (Hypothesis& one : results.emplace_back(sentence.beam.finished()))
      one.tokens.erase(one.tokens.begin(), one.tokens.begin() + std::ssize(forced));
  }
  return results;
}

std::span<const int32_t> Search::forced_tokens() const {
  if (!session_.model().config.has_source()) return {};
  return vocabulary().target_specials().before;
}

/// A translation is never blank, except where it must equal transformers': with an imported model and a beam
/// of one.
Search::Sentence Search::start_sentence(const SearchInput& input, int64_t row,
                                        const SearchSettings& settings) const {
  const bool has_source = session_.model().config.has_source();
  Hypothesis start;
  if (!has_source) start.tokens = input.tokens;
  const int64_t prompt_length = std::ssize(start.tokens);
  const int64_t given = prompt_length + std::ssize(forced_tokens());
  start.visible =
      !has_source || input.max_length <= given || (vocabulary().is_imported() && settings.beam == 1);
  return {Beam(settings.beam, settings.length_penalty, std::max(input.max_length, given), std::move(start),
               std::bind_front(&Search::detokenize, this, settings.keeps_line_ends)),
          row,
          input.random,
          input.forced_text,
          prompt_length == 0 || vocabulary().starts_prompts(),
          prompt_length};
}

/// Enough to fill the beam with tokens that may follow any hypothesis and do not end it.
int64_t Search::usual_candidates(std::span<const Sentence> sentences, int64_t beam) const {
  int64_t usable = std::ranges::count(kinds_, std::optional(TokenKind::visible));
  if (std::ranges::all_of(sentences, [](const Sentence& one) { return one.beam.live().front().visible; }))
    usable += std::ranges::count(kinds_, std::optional(TokenKind::blank));
  return std::ssize(kinds_) - usable + beam;
}

/// The length limit may fall among the bytes of a character, which then decode as U+FFFD. An imported model's
/// text keeps that, as transformers' does.
std::string Search::detokenize(bool keeps_line_ends, const Hypothesis& finished) const {
  constexpr std::string_view broken = "\uFFFD";
  std::string text =
      keeps_line_ends ? vocabulary().decode_document(finished.tokens) : vocabulary().decode(finished.tokens);
  if (!finished.truncated || vocabulary().is_imported()) return text;
  std::string_view whole = text;
  while (whole.ends_with(broken)) whole.remove_suffix(broken.size());
  return is_blank_line(whole) && session_.model().config.has_source() ? text : std::string(whole);
}

std::vector<NextToken> Search::next_step(std::span<Sentence> sentences,
                                         const SearchSettings& settings) const {
  std::vector<NextToken> step;
  for (Sentence& sentence : sentences) {
    Beam& beam = sentence.beam;
    if (!settings.scores_last_eos && !beam.live().empty() && beam.room(0) == 0)
      beam.advance({{0, TokenKind::eos, vocabulary().eos(), 0}});
    const int64_t first_parent = std::exchange(sentence.first_row, std::ssize(step));
    for (const Hypothesis& live : beam.live())
      step.push_back({live.tokens.empty() ? no_token : live.tokens.back(), first_parent + live.parent});
  }
  return step;
}

/// For each live hypothesis. One at the length limit can only end, which nothing must hinder.
std::vector<PenalizedTokens> Search::penalized_tokens(std::span<const Sentence> sentences,
                                                      const Penalties& penalties) const {
  std::vector<PenalizedTokens> rows;
  for (const Sentence& sentence : sentences) {
    for (const Hypothesis& live : sentence.beam.live()) {
      PenalizedTokens& row = rows.emplace_back();
      if (!penalties.any() || live.truncated) continue;
      std::vector<int32_t> read;
      if (sentence.behind_start) read.push_back(static_cast<int32_t>(session_.model().config.start_token));
      read.insert(read.end(), live.tokens.begin(), live.tokens.end());
      row = {penalties, read, std::ssize(live.tokens) - sentence.prompt_length, vocabulary().eos()};
    }
  }
  return rows;
}

/// As in transformers, greedy search penalises the logits, and a wider beam the log-probabilities.
void Search::extend_beams(std::span<Sentence> sentences, const TopTokens& top,
                          std::span<const PenalizedTokens> penalized, bool is_greedy) const {
  constexpr TokenKind eos = TokenKind::eos;
  const size_t candidates = top.best.size() / top.summaries.size();
  for (Sentence& sentence : sentences) {
    std::vector<Continuation> continuations;
    for (int64_t parent = 0; parent < std::ssize(sentence.beam.live()); ++parent) {
      const int64_t row = sentence.first_row + parent;
      const LogitSummary& summary = top.summaries[row];
      const double log_sum = summary.log_sum_exp();
      require_finite(log_sum + summary.sum);
      const double offset = is_greedy ? top.log_sums[row] : 0;
      const auto add = [&](TokenKind kind, int32_t id, float logit) {
        continuations.push_back({parent, kind, id, penalized[row].apply(id, logit - log_sum, offset)});
      };
      add(eos, vocabulary().eos(), summary.label);
      for (const auto [logit, id] : std::span(top.best).subspan(row * candidates, candidates)) {
        if (const TokenKind kind = kinds_[id].value_or(eos); kind != eos) add(kind, id, logit);
      }
    }
    sentence.beam.advance(std::move(continuations));
  }
}

std::vector<Search::Sentence*> Search::live_among(std::span<Sentence> sentences) {
  std::vector<Sentence*> live;
  for (Sentence& sentence : sentences) {
    if (!sentence.beam.live().empty()) live.push_back(&sentence);
  }
  return live;
}

Draw Search::Sentence::draw() const {
  Draw next{random.at(beam.live().front().tokens.size()), 0};
  for (const TokenKind kind : {TokenKind::visible, TokenKind::blank, TokenKind::eos})
    next.allowed |= beam.allows(0, kind) ? bit_of(kind) : 0;
  return next;
}

void Search::sample_on_device(std::span<Sentence> sentences, std::span<const NextToken> step,
                              const Sampling& sampling) {
  const std::vector<Sentence*> live = live_among(sentences);
  SampleRequest request{std::vector<uint8_t>(kinds_.size()), std::vector<Draw>(live.size()), sampling};
  std::ranges::transform(kinds_, request.kinds.begin(), bit_of);
  std::ranges::transform(live, request.draws.begin(), &Sentence::draw);
  const std::vector<Sampled> sampled = session_.decode_samples(step, request);
  for (size_t row = 0; row < live.size(); ++row) {
    const auto [probability, id] = sampled[row];
    require_finite(probability);
    live[row]->beam.advance({{0, kinds_[id].value(), id, log_of(probability)}});
  }
}

/// For penalties, forced text, ensembles and a vocabulary that is split.
void Search::sample_on_host(std::span<Sentence> sentences, const Softmax& softmax,
                            std::span<const PenalizedTokens> penalized, const Sampling& sampling) const {
  require_finite(std::reduce(softmax.probabilities.begin(), softmax.probabilities.end()));
  const std::vector<Sentence*> live = live_among(sentences);
  in_parallel(std::ssize(live), [&](Range rows, int) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      Sentence& sentence = *live[row];
      std::vector<float> weights = allowed_weights(sentence, softmax.row(row));
      penalize_weights(weights, penalized[row], softmax.log_sums[row]);
      const int32_t id = sample_index(weights, sampling, sentence.draw().random);
      sentence.forced_text.erase(0, vocabulary().token_bytes(id).size());
      sentence.beam.advance({{0, kinds_[id].value(), id, log_of(softmax.row(row)[id])}});
    }
  });
}

/// The probabilities of the tokens that may come next, which are never 0, and 0 for the others.
std::vector<float> Search::allowed_weights(Sentence& sentence, std::span<const float> probabilities) const {
  const Draw draw = sentence.draw();
  std::string& forced = sentence.forced_text;
  if (!sentence.beam.allows(0, TokenKind::visible)) forced.clear();
  const auto bytes_at = [&](size_t id) { return vocabulary().token_bytes(static_cast<int32_t>(id)); };
  const auto matches = [&](size_t id) {
    return forced.empty() || forced.starts_with(bytes_at(id)) || bytes_at(id).starts_with(forced);
  };
  std::vector<float> weights(kinds_.size());
  for (size_t id = 0; id < kinds_.size(); ++id) {
    const float weight = Sample::weight(draw, bit_of(kinds_[id]), probabilities[id]);
    if (weight > 0 && matches(id)) weights[id] = weight;
  }
  return weights;
}

}  // namespace heddle
