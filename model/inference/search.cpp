#include "model/inference/search.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <numeric>

#include "io/text/unicode.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// A token's bytes, with spaces for SentencePiece's mark.
std::string bytes_of(const std::string& piece) {
  if (piece.size() == 6 && piece.starts_with("<0x") && piece.ends_with('>'))
    return {static_cast<char>(std::strtol(&piece[3], nullptr, 16))};
  return boost::replace_all_copy(piece, "\u2581", " ");
}

}  // namespace

Search::Search(std::span<const ModelView> models)
    : session_(models), vocabulary_(models.front().vocabulary), kinds_(vocabulary_.size()) {
  for (int32_t id = 0; id < vocabulary_.size(); ++id) {
    if (vocabulary_.is_text(id))
      kinds_[id] = vocabulary_.is_blank(id) ? TokenKind::blank : TokenKind::visible;
  }
  kinds_[vocabulary_.eos()] = TokenKind::eos;
}

std::vector<std::vector<Hypothesis>> Search::run(std::span<const SearchInput> inputs,
                                                 const SearchSettings& settings) {
  std::vector<Sentence> sentences;
  std::vector<Prompt> prompts;
  for (const auto& [tokens, max_length, random, forced_text] : inputs) {
    Hypothesis start;
    if (!session_.model().config.has_source()) start = {.tokens = tokens, .visible = true};
    prompts.push_back({tokens, std::max<int64_t>(0, max_length - std::ssize(start.tokens)) + 1});
    const Beam beam(settings.beam, settings.length_penalty, max_length, std::move(start),
                    std::bind_front(&Search::detokenize, this));
    sentences.push_back({beam, std::ssize(sentences), random, forced_text});
  }
  // The tokens that match a forced text need not be among the likeliest.
  const auto needs_probabilities = [&] {
    return settings.sampling ||
           std::ranges::any_of(sentences, [](const Sentence& one) { return !one.forced_text.empty(); });
  };
  // Enough to fill the beam with visible tokens alone.
  const int64_t visible = std::ranges::count(kinds_, std::optional(TokenKind::visible));
  const int64_t candidates = std::ssize(kinds_) - std::max<int64_t>(0, visible - settings.beam);

  session_.prefill(prompts, {settings.beam, candidates, needs_probabilities()});
  for (auto step = next_step(sentences); !step.empty(); step = next_step(sentences)) {
    if (needs_probabilities()) {
      sample(sentences, session_.decode_probabilities(step),
             settings.sampling.value_or(Sampling{.top_k = 1}));
    } else {
      extend_beams(sentences, session_.decode(step), candidates);
    }
  }

  std::vector<std::vector<Hypothesis>> results;
  for (const Sentence& sentence : sentences) results.push_back(sentence.beam.finished());
  return results;
}

/// The length limit may fall among the bytes of a character, which then decode as U+FFFD.
std::string Search::detokenize(const Hypothesis& finished) const {
  constexpr std::string_view broken = "\uFFFD";
  const ModelView& model = session_.model();
  const std::string text = model.writes_line_ends() ? vocabulary_.decode_document(finished.tokens)
                                                    : vocabulary_.decode(finished.tokens);
  std::string_view whole = text;
  while (finished.truncated && whole.ends_with(broken)) whole.remove_suffix(broken.size());
  return is_blank_line(whole) && model.config.has_source() ? text : std::string(whole);
}

std::vector<NextToken> Search::next_step(std::span<Sentence> sentences) {
  std::vector<NextToken> step;
  for (Sentence& sentence : sentences) {
    const int64_t first_parent = std::exchange(sentence.first_row, std::ssize(step));
    for (const Hypothesis& live : sentence.beam.live())
      step.push_back({live.tokens.empty() ? no_token : live.tokens.back(), first_parent + live.parent});
  }
  return step;
}

void Search::extend_beams(std::span<Sentence> sentences, const TopTokens& top, int64_t candidates) const {
  constexpr TokenKind eos = TokenKind::eos;
  for (Sentence& sentence : sentences) {
    std::vector<Continuation> continuations;
    for (int64_t parent = 0; parent < std::ssize(sentence.beam.live()); ++parent) {
      const int64_t row = sentence.first_row + parent;
      const LogitSummary& summary = top.summaries[row];
      const double log_sum = summary.log_sum_exp();
      require_finite(log_sum + summary.sum);
      continuations.push_back({parent, eos, vocabulary_.eos(), summary.label - log_sum});
      for (const auto [logit, id] : std::span(top.best).subspan(row * candidates, candidates)) {
        if (kinds_[id].value_or(eos) != eos)
          continuations.push_back({parent, *kinds_[id], id, logit - log_sum});
      }
    }
    sentence.beam.advance(std::move(continuations));
  }
}

void Search::sample(std::span<Sentence> sentences, std::span<const float> probabilities,
                    const Sampling& sampling) const {
  require_finite(std::reduce(probabilities.begin(), probabilities.end()));
  std::vector<Sentence*> live;
  for (Sentence& sentence : sentences) {
    if (!sentence.beam.live().empty()) live.push_back(&sentence);
  }
  in_parallel(std::ssize(live), [&](Range rows, int) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const std::span own = probabilities.subspan(row * kinds_.size(), kinds_.size());
      live[row]->beam.advance({sample_token(*live[row], own, sampling)});
    }
  });
}

Continuation Search::sample_token(Sentence& sentence, std::span<const float> probabilities,
                                  const Sampling& sampling) const {
  using enum TokenKind;
  const std::array allowed{sentence.beam.allows(0, visible), sentence.beam.allows(0, blank),
                           sentence.beam.allows(0, eos)};
  std::string& forced = sentence.forced_text;
  if (!allowed[static_cast<size_t>(visible)]) forced.clear();
  const auto bytes_at = [&](size_t id) { return bytes_of(vocabulary_.piece(static_cast<int32_t>(id))); };
  const auto matches = [&](size_t id) {
    return forced.empty() || forced.starts_with(bytes_at(id)) || bytes_at(id).starts_with(forced);
  };
  std::vector<float> weights(kinds_.size());
  for (size_t id = 0; id < kinds_.size(); ++id) {
    if (kinds_[id] && allowed[static_cast<size_t>(*kinds_[id])] && matches(id)) {
      weights[id] = std::max(probabilities[id], std::numeric_limits<float>::min());
    }
  }
  const int32_t id =
      sample_index(weights, sampling, sentence.random.at(sentence.beam.live().front().tokens.size()));
  forced.erase(0, bytes_at(id).size());
  return {0, kinds_[id].value(), id, log_of(probabilities[id])};
}

}  // namespace heddle
