#include "trainer/decoding/search.hpp"

namespace heddle {

namespace {

int64_t count_invisible(const Vocabulary& vocabulary) {
  int64_t count = 0;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    count += !vocabulary.is_text(id) || vocabulary.is_blank(id) ? 1 : 0;
  }
  return count;
}

}  // namespace

Search::Search(const ModelView& model, SearchSettings settings)
    : replica_(model),
      settings_(settings),
      candidates_(
          std::min<int64_t>(settings.beam + count_invisible(model.vocabulary), model.vocabulary.size())),
      cache_(model.engine.device) {}

std::vector<std::vector<Hypothesis>> Search::run(std::span<const std::vector<int32_t>> sources) {
  // Only the first step's batch has the sources.
  Batch batch;
  std::vector<Sentence> sentences;
  for (const std::vector<int32_t>& source : sources) {
    const int64_t longest = std::ssize(source) - 1 + settings_.extra_length;
    sentences.push_back({batch.add_source(source, std::ssize(sentences)),
                         Beam(settings_.beam, settings_.length_penalty, longest)});
  }

  cache_.clear();
  for (int64_t cached_rows = 0;; batch = {}) {
    add_live_tokens(sentences, batch, cached_rows);
    if (batch.target.empty()) break;
    const Prediction prediction = replica_.predict(std::move(batch), cache_, candidates_);
    cached_rows += std::ssize(prediction.summaries);
    advance(sentences, prediction);
  }

  std::vector<std::vector<Hypothesis>> results;
  for (const Sentence& sentence : sentences) results.push_back(sentence.beam.finished());
  return results;
}

/// Each token's label is EOS, so that its summary has the logit of ending there.
void Search::add_live_tokens(std::span<Sentence> sentences, Batch& batch, int64_t first_cache_row) const {
  for (Sentence& sentence : sentences) {
    const int64_t first_row = std::ssize(batch.target);
    for (Hypothesis& hypothesis : sentence.beam.live()) {
      const int64_t row = std::ssize(batch.target);
      batch.target.push_back({.id = hypothesis.pieces.empty() ? no_token : hypothesis.pieces.back(),
                              .label = replica_.vocabulary().eos(),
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

void Search::advance(std::span<Sentence> sentences, const Prediction& prediction) const {
  using enum Continuation::Kind;
  const Vocabulary& vocabulary = replica_.vocabulary();
  const auto& [best, summaries] = prediction;
  int64_t row = 0;
  for (Sentence& sentence : sentences) {
    std::vector<Continuation> continuations;
    for (int64_t parent = 0; parent < std::ssize(sentence.beam.live()); ++parent, ++row) {
      const double log_sum = summaries[row].log_sum_exp();
      if (!std::isfinite(log_sum + summaries[row].sum)) {
        throw ReplicaError("the model's output is not finite: its training had diverged");
      }
      continuations.push_back({parent, end, vocabulary.eos(), summaries[row].label - log_sum});
      for (const auto [logit, id] : std::span(best).subspan(row * candidates_, candidates_)) {
        if (vocabulary.is_text(id)) {
          continuations.push_back({parent, vocabulary.is_blank(id) ? blank : visible, id, logit - log_sum});
        }
      }
    }
    sentence.beam.advance(std::move(continuations));
  }
}

}  // namespace heddle
