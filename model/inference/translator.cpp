#include "model/inference/translator.hpp"

#include "io/text/sentences.hpp"
#include "model/inference/assignment.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Translation, text, score, pieces, is_cut)

namespace {

/// The line's n-th best translation is its parts' n-th best ones in a row.
std::vector<Translation> join(std::span<const std::vector<Translation>> parts) {
  if (parts.size() == 1) return parts.front();
  const size_t count =
      parts.empty() ? 1 : std::ranges::max_element(parts, {}, &std::vector<Translation>::size)->size();
  std::vector<Translation> best;
  for (size_t n = 0; n < count; ++n) {
    Translation whole;
    for (const std::vector<Translation>& part : parts) {
      const Translation& one = part[std::min(n, part.size() - 1)];
      append_sentence(whole.text, one.text);
      whole.score += one.score;
      whole.is_cut |= one.is_cut;
    }
    if (std::ranges::count(best, whole.text, &Translation::text) == 0) best.push_back(std::move(whole));
  }
  return best;
}

SearchSettings search_settings(std::span<const ModelView> models, const Translator::Settings& settings) {
  SearchSettings search = settings.search;
  if (const auto record = record_of(models); record && settings.follows_training_lengths) {
    search.length_ratio = record->length_ratio;
    search.longest_target = record->longest_target;
  }
  return search;
}

}  // namespace

Translator::Translator(std::span<const ModelView> models, const Settings& settings)
    : model_(models.front()),
      settings_(settings),
      prefix_(TaskPrefix::together(models, settings.prefix)),
      splitter_(models, settings.max_length, settings.splits_sentences),
      search_(models, search_settings(models, settings)) {}

std::vector<TranslatedLine> Translator::translate(std::span<const std::string> lines, int64_t before) {
  std::vector<TranslatedLine> results;
  std::vector<Random> streams;
  std::vector<std::vector<int32_t>> sources;
  model_.world.together([&] {
    for (const std::string& line : lines) {
      const int64_t number = before + std::ssize(results);
      results.push_back({.parts = splitter_.split(prefix_.apply(line, number + 1))});
      for (int64_t part = 0; const std::vector<int32_t>& source : results.back().parts.sources) {
        sources.push_back(source);
        streams.push_back(stream_of_line(settings_.search, number).at(part++));
      }
    }
  });

  std::vector<int64_t> lengths(sources.size());
  std::ranges::transform(sources, lengths.begin(), std::ranges::ssize);
  const std::vector<std::vector<Translation>> found =
      spread_in_batches(model_, lengths, settings_.batch_tokens, [&](const Assignment& batch) {
        std::vector<std::vector<Translation>> all;
        for (const std::vector<Hypothesis>& hypotheses :
             search_.run(pick(sources, batch), pick(streams, batch))) {
          std::vector<Translation>& best = all.emplace_back();
          for (const Hypothesis& one : hypotheses)
            best.push_back({one.text, one.score, one.pieces, one.is_cut});
        }
        return all;
      });
  std::span rest = found;
  for (TranslatedLine& line : results) {
    line.best = join(rest.first(line.parts.sources.size()));
    rest = rest.subspan(line.parts.sources.size());
  }
  return results;
}

}  // namespace heddle
