#include "model/inference/search.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <numeric>
#include <utility>

#include "io/text/unicode.hpp"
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

/// A piece's bytes, with spaces for SentencePiece's mark.
std::string bytes_of(const std::string& piece) {
  if (piece.size() == 6 && piece.starts_with("<0x") && piece.ends_with('>'))
    return {static_cast<char>(std::strtol(&piece[3], nullptr, 16))};
  return boost::replace_all_copy(piece, "\u2581", " ");
}

SearchSettings within_positions(SearchSettings settings, std::span<const ModelView> models) {
  settings.longest = std::clamp<int64_t>(positions_of(models) - 1, 1, settings.longest);
  return settings;
}

}  // namespace

Search::Search(std::span<const ModelView> models, SearchSettings settings)
    : models_(models),
      settings_(within_positions(settings, models)),
      kinds_(kinds_of_pieces(models_.vocabulary())),
      candidates_(
          std::ssize(kinds_) -
          std::max<int64_t>(
              0, std::ranges::count(kinds_, std::optional(Continuation::Kind::visible)) - settings.beam)) {}

std::vector<std::vector<Hypothesis>> Search::run(std::span<const std::vector<int32_t>> sources,
                                                 std::span<const Random> streams,
                                                 std::span<const std::string> openings) {
  const bool translates = models_.first().config.has_source();
  Batch batch;
  std::vector<Sentence> sentences;
  for (const std::vector<int32_t>& source : sources) {
    sentences.push_back(translates ? begin_translation(source, batch) : begin_continuation(source, batch));
    if (settings_.sampling) sentences.back().stream = streams[sentences.size() - 1];
    if (!openings.empty()) sentences.back().opening = openings[sentences.size() - 1];
  }

  // Sources ride in the first step's batch. Prompts go ahead of it, since they need no logits.
  if (!batch.target.empty()) models_.remember(std::exchange(batch, {}));
  for (;; batch = {}) {
    add_live_tokens(sentences, batch);
    if (batch.target.empty()) break;
    // The pieces that suit an opening need not be among the likeliest, so they are chosen from whole rows.
    const bool is_bound =
        std::ranges::any_of(sentences, [](const Sentence& one) { return !one.opening.empty(); });
    settings_.sampling || is_bound ? sample(sentences, batch) : search(sentences, batch);
  }

  std::vector<std::vector<Hypothesis>> results;
  for (const Sentence& sentence : sentences) results.push_back(sentence.beam.finished());
  return results;
}

Search::Sentence Search::begin_translation(std::span<const int32_t> source, Batch& batch) const {
  const int64_t length = std::ssize(source) - 1;
  const int64_t expected = std::min<int64_t>(
      std::llround(settings_.length_ratio * static_cast<double>(length)), settings_.longest_target);
  return {batch.add_source(source, 0), beam_of(std::max(length, expected) + settings_.extra_length, {})};
}

/// As a target, the prompt is shifted right, which leaves its last piece for the first step to read.
Search::Sentence Search::begin_continuation(std::span<const int32_t> prompt, Batch& batch) const {
  Hypothesis start{.pieces = {prompt.begin(), prompt.end()}, .visible = true};
  start.cache_rows.resize(prompt.size());
  std::iota(start.cache_rows.begin(), start.cache_rows.end(), static_cast<int32_t>(batch.target.size()));
  batch.cache_rows.insert(batch.cache_rows.end(), start.cache_rows.begin(), start.cache_rows.end());
  if (!prompt.empty()) batch.add_pair({}, prompt, 0);
  return {{}, beam_of(std::ssize(prompt) + settings_.extra_length, std::move(start))};
}

Beam Search::beam_of(int64_t longest, Hypothesis start) const {
  return {settings_.beam, settings_.length_penalty, std::min(longest, settings_.longest), std::move(start),
          std::bind_front(&Search::spell, this)};
}

/// The length limit may fall among the bytes of a character, which then decode as U+FFFD.
std::string Search::spell(const Hypothesis& ended) const {
  constexpr std::string_view broken = "\uFFFD";
  const Vocabulary& vocabulary = models_.vocabulary();

  const std::string text = models_.first().writes_line_ends() ? vocabulary.decode_document(ended.pieces)
                                                              : vocabulary.decode(ended.pieces);
  std::string_view whole = text;
  while (ended.is_cut && whole.ends_with(broken)) whole.remove_suffix(broken.size());
  return is_blank_line(whole) && models_.first().config.has_source() ? text : std::string(whole);
}

std::vector<bool> Search::rows_in_use(std::span<Sentence> sentences) {
  std::vector<bool> in_use;
  for (Sentence& sentence : sentences) {
    for (const Hypothesis& hypothesis : sentence.beam.live()) {
      for (const size_t row : hypothesis.cache_rows) {
        if (row >= in_use.size()) in_use.resize(row + 1);
        in_use[row] = true;
      }
    }
  }
  return in_use;
}

/// Each token's label is EOS, so that its summary has the logit of ending there.
void Search::add_live_tokens(std::span<Sentence> sentences, Batch& batch) const {
  const std::vector<bool> in_use = rows_in_use(sentences);
  int32_t free_row = 0;
  for (Sentence& sentence : sentences) {
    const int64_t first_row = std::ssize(batch.target);
    for (Hypothesis& hypothesis : sentence.beam.live()) {
      const int64_t row = std::ssize(batch.target);
      batch.target.push_back({.id = hypothesis.pieces.empty() ? no_token : hypothesis.pieces.back(),
                              .label = models_.vocabulary().eos(),
                              .position = static_cast<int32_t>(hypothesis.pieces.size())});
      while (free_row < std::ssize(in_use) && in_use[free_row]) ++free_row;
      batch.cache_rows.push_back(free_row);
      hypothesis.cache_rows.push_back(free_row++);
      const Range keys = Range{0, std::ssize(hypothesis.cache_rows)}.shifted(std::ssize(batch.key_rows));
      batch.key_rows.insert(batch.key_rows.end(), hypothesis.cache_rows.begin(), hypothesis.cache_rows.end());
      batch.target_spans.push_back(span_of({row, row + 1}, keys));
    }
    const Range rows{first_row, std::ssize(batch.target)};
    if (!rows.empty()) batch.cross_spans.push_back(span_of(rows, sentence.source_rows));
  }
}

void Search::search(std::span<Sentence> sentences, const Batch& batch) {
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
}

void Search::sample(std::span<Sentence> sentences, const Batch& batch) {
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
}

Continuation Search::draw_for(Sentence& sentence, std::span<const float> probabilities) const {
  using enum Continuation::Kind;
  const std::array allowed{sentence.beam.allows(0, visible), sentence.beam.allows(0, blank),
                           sentence.beam.allows(0, end)};
  std::string& opening = sentence.opening;
  if (!allowed[static_cast<size_t>(visible)]) opening.clear();
  const auto bytes_at = [&](size_t id) {
    return bytes_of(models_.vocabulary().piece(static_cast<int32_t>(id)));
  };
  const auto suits = [&](size_t id) {
    return opening.empty() || opening.starts_with(bytes_at(id)) || bytes_at(id).starts_with(opening);
  };
  std::vector<float> weights(kinds_.size());
  for (size_t id = 0; id < kinds_.size(); ++id) {
    if (kinds_[id] && allowed[static_cast<size_t>(*kinds_[id])] && suits(id)) {
      weights[id] = std::max(probabilities[id], std::numeric_limits<float>::min());
    }
  }
  const Random random = sentence.stream.at(sentence.beam.live().front().pieces.size());
  const int32_t id = draw_by_weight(weights, settings_.sampling.value_or(Sampling{.top_k = 1}), random);
  opening.erase(0, bytes_at(id).size());
  return {0, kinds_[id].value(), id, log_of(probabilities[id])};
}

}  // namespace heddle
