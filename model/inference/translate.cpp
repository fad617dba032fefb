/// Model::translate: splits lines into sources, searches, and joins the parts' translations.
#include "io/text/sentences.hpp"
#include "model/inference/data_parallel_inference.hpp"
#include "model/inference/model.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hypothesis, text, score, tokens, truncated)

namespace {

/// The line's n-th best translation is its parts' n-th best ones in a row.
std::vector<Hypothesis> join(std::span<const std::vector<Hypothesis>> parts) {
  if (parts.size() == 1) return parts.front();
  const size_t count =
      parts.empty() ? 1 : std::ranges::max_element(parts, {}, &std::vector<Hypothesis>::size)->size();
  std::vector<Hypothesis> best;
  for (size_t n = 0; n < count; ++n) {
    Hypothesis whole;
    for (const std::vector<Hypothesis>& part : parts) {
      const Hypothesis& one = part[std::min(n, part.size() - 1)];
      append_sentence(whole.text, one.text);
      whole.score += one.score;
      whole.truncated |= one.truncated;
    }
    if (std::ranges::count(best, whole.text, &Hypothesis::text) == 0) best.push_back(std::move(whole));
  }
  return best;
}

/// The most tokens in the translation of a source of this length. Neither counts EOS. Nothing is known of an
/// imported model's targets, and a short question may have a long answer.
int64_t length_limit(int64_t length, const TranslateSettings& settings,
                     const std::optional<TrainingDataStats>& record, bool is_imported) {
  constexpr int64_t imported_extra_length = 256;
  if (settings.max_new_tokens) return *settings.max_new_tokens;
  if (settings.extra_length) return length + *settings.extra_length;
  int64_t limit = length + TranslateSettings::usual_extra_length;
  if (record) {
    const int64_t expected = std::llround(record->length_ratio * static_cast<double>(length));
    limit =
        std::max(limit, std::min(expected, record->longest_target) + TranslateSettings::usual_extra_length);
  } else if (is_imported) {
    limit = 2 * length + imported_extra_length;
  }
  return std::max(limit, settings.search.penalties.min_new_tokens);
}

/// An imported model may be a summariser, which needs its whole source. It is taken for one unless it was
/// tuned on targets that are not much shorter than their sources.
bool needs_whole_sources(const std::optional<TrainingDataStats>& record, bool is_imported) {
  return is_imported && (!record || record->shortens);
}

}  // namespace

std::vector<TranslatedLine> Model::translate(std::span<const std::string> lines,
                                             const TranslateSettings& settings, int64_t before) {
  const std::optional<TrainingDataStats> record = common_training_record(views_);
  const int64_t longest = std::max<int64_t>(1, max_positions(views_) - 1);
  const bool is_imported = view().vocabulary.is_imported();
  std::vector<TranslatedLine> results;
  std::vector<SearchInput> inputs;
  std::vector<int64_t> lengths;
  view().world.together([&] {
    const TaskPrefix prefix(views_, settings.prefix);
    const SourceSplitter splitter(views_, settings.max_length.value_or(usual_max_length()),
                                  settings.splits_sentences && !needs_whole_sources(record, is_imported));
    for (const std::string& line : lines) {
      const int64_t number = before + std::ssize(results);
      results.push_back({.parts = splitter.split(prefix.apply(line, number + 1))});
      for (int64_t part = 0; const std::vector<int32_t>& source : results.back().parts.sources) {
        lengths.push_back(std::ssize(source));
        inputs.push_back({source,
                          std::min(length_limit(lengths.back() - 1, settings, record, is_imported), longest),
                          settings.search.random_for_line(number).at(part++)});
      }
    }
  });

  const std::vector<std::vector<Hypothesis>> found = map_over_batches(
      view(), lengths, batch_tokens_,
      [&](const Assignment& batch) { return search_.run(index_select(inputs, batch), settings.search); });
  std::span rest = found;
  for (TranslatedLine& line : results) {
    line.best = join(rest.first(line.parts.sources.size()));
    rest = rest.subspan(line.parts.sources.size());
  }
  return results;
}

}  // namespace heddle
