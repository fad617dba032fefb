#include "trainer/decoding/search.hpp"

#include <numeric>
#include <utility>

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

std::vector<std::optional<Continuation::Kind>> kinds_of_pieces(const Vocabulary& vocabulary) {
  using enum Continuation::Kind;
  std::vector<std::optional<Continuation::Kind>> kinds(vocabulary.size());
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.is_text(id)) kinds[id] = vocabulary.is_blank(id) ? blank : visible;
  }
  kinds[vocabulary.eos()] = end;
  return kinds;
}

}  // namespace

Search::Search(std::span<const ModelView> models, SearchSettings settings)
    : models_(models),
      settings_(settings),
      kinds_(kinds_of_pieces(models_.vocabulary())),
      candidates_(
          std::ssize(kinds_) -
          std::max<int64_t>(
              0, std::ranges::count(kinds_, std::optional(Continuation::Kind::visible)) - settings.beam)) {}

std::vector<std::vector<Hypothesis>> Search::run(std::span<const std::vector<int32_t>> sources,
                                                 std::span<const Random> streams) {
  const bool translates = models_.first().config.has_source();
  Batch batch;
  std::vector<Sentence> sentences;
  for (const std::vector<int32_t>& source : sources) {
    sentences.push_back(translates ? begin_translation(source, batch) : begin_continuation(source, batch));
    if (settings_.sampling) sentences.back().stream = streams[sentences.size() - 1];
  }

  // Sources ride in the first step's batch. Prompts go ahead of it, since they need no logits.
  models_.clear();
  int64_t cached_rows = 0;
  if (!batch.target.empty()) cached_rows = models_.remember(std::exchange(batch, {}));
  for (;; batch = {}) {
    add_live_tokens(sentences, batch, cached_rows);
    if (batch.target.empty()) break;
    cached_rows += settings_.sampling ? sample(sentences, batch) : search(sentences, batch);
  }

  std::vector<std::vector<Hypothesis>> results;
  for (const Sentence& sentence : sentences) results.push_back(sentence.beam.finished());
  return results;
}

Search::Sentence Search::begin_translation(std::span<const int32_t> source, Batch& batch) const {
  const int64_t longest = std::ssize(source) - 1 + settings_.extra_length;
  return {batch.add_source(source, 0), Beam(settings_.beam, settings_.length_penalty, longest)};
}

/// As a target, the prompt is shifted right, which leaves its last piece for the first step to read.
Search::Sentence Search::begin_continuation(std::span<const int32_t> prompt, Batch& batch) const {
  Hypothesis start{.pieces = {prompt.begin(), prompt.end()}, .visible = true};
  start.cache_rows.resize(prompt.size());
  std::iota(start.cache_rows.begin(), start.cache_rows.end(), static_cast<int32_t>(batch.target.size()));
  if (!prompt.empty()) batch.add_pair({}, prompt, 0);
  const int64_t longest = std::min(std::ssize(prompt) + settings_.extra_length, settings_.longest);
  return {{}, Beam(settings_.beam, settings_.length_penalty, longest, std::move(start))};
}

/// Each token's label is EOS, so that its summary has the logit of ending there.
void Search::add_live_tokens(std::span<Sentence> sentences, Batch& batch, int64_t first_cache_row) const {
  for (Sentence& sentence : sentences) {
    const int64_t first_row = std::ssize(batch.target);
    for (Hypothesis& hypothesis : sentence.beam.live()) {
      const int64_t row = std::ssize(batch.target);
      batch.target.push_back({.id = hypothesis.pieces.empty() ? no_token : hypothesis.pieces.back(),
                              .label = models_.vocabulary().eos(),
                              .position = static_cast<int32_t>(hypothesis.pieces.size())});
      hypothesis.cache_rows.push_back(static_cast<int32_t>(first_cache_row + row));
      const Range keys = Range{0, std::ssize(hypothesis.cache_rows)}.shifted(std::ssize(batch.key_rows));
      batch.key_rows.insert(batch.key_rows.end(), hypothesis.cache_rows.begin(), hypothesis.cache_rows.end());
      batch.target_spans.push_back(span_of({row, row + 1}, keys));
    }
    const Range rows{first_row, std::ssize(batch.target)};
    if (!rows.empty()) batch.cross_spans.push_back(span_of(rows, sentence.source_rows));
  }
}

int64_t Search::search(std::span<Sentence> sentences, const Batch& batch) {
  constexpr auto end = Continuation::Kind::end;
  const auto [best, summaries] = models_.predict(batch, candidates_);
  int64_t row = 0;
  for (Sentence& sentence : sentences) {
    std::vector<Continuation> continuations;
    for (int64_t parent = 0; parent < std::ssize(sentence.beam.live()); ++parent, ++row) {
      const double log_sum = summaries[row].log_sum_exp();
      require_finite(log_sum + summaries[row].sum);
      continuations.push_back({parent, end, models_.vocabulary().eos(), summaries[row].label - log_sum});
      for (const auto [logit, id] : std::span(best).subspan(row * candidates_, candidates_)) {
        if (kinds_[id].value_or(end) != end)
          continuations.push_back({parent, *kinds_[id], id, logit - log_sum});
      }
    }
    sentence.beam.advance(std::move(continuations));
  }
  return std::ssize(summaries);
}

int64_t Search::sample(std::span<Sentence> sentences, const Batch& batch) {
  const std::vector<float> probabilities = models_.probabilities(batch);
  require_finite(std::reduce(probabilities.begin(), probabilities.end()));
  std::vector<Sentence*> live;
  for (Sentence& sentence : sentences) {
    if (!sentence.beam.live().empty()) live.push_back(&sentence);
  }
  in_parallel(std::ssize(live), [&](Range rows, int) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      live[row]->beam.advance(
          {draw_for(*live[row], std::span(probabilities).subspan(row * kinds_.size(), kinds_.size()))});
    }
  });
  return std::ssize(probabilities) / std::ssize(kinds_);
}

Continuation Search::draw_for(Sentence& sentence, std::span<const float> probabilities) const {
  using enum Continuation::Kind;
  const std::array allowed{sentence.beam.allows(0, visible), sentence.beam.allows(0, blank),
                           sentence.beam.allows(0, end)};
  std::vector<float> weights(kinds_.size());
  for (size_t id = 0; id < kinds_.size(); ++id) {
    if (kinds_[id] && allowed[static_cast<size_t>(*kinds_[id])]) {
      weights[id] = std::max(probabilities[id], std::numeric_limits<float>::min());
    }
  }
  const Random random = sentence.stream.at(sentence.beam.live().front().pieces.size());
  const int32_t id = draw_by_weight(weights, *settings_.sampling, random);
  return {0, kinds_[id].value(), id, log_of(probabilities[id])};
}

}  // namespace heddle
