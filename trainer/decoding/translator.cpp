#include "trainer/decoding/translator.hpp"

#include "trainer/decoding/spread.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Translation, text, score, pieces)

namespace {

/// The line's n-th best translation is its parts' n-th best ones in a row.
TranslatedLine join(std::span<const std::vector<Translation>> parts) {
  if (parts.size() == 1) return {parts.front(), 1};
  const size_t count =
      parts.empty() ? 1 : std::ranges::min_element(parts, {}, &std::vector<Translation>::size)->size();
  TranslatedLine line{std::vector<Translation>(count), std::ssize(parts)};
  for (size_t n = 0; n < count; ++n) {
    Translation& translation = line.best[n];
    for (const std::vector<Translation>& part : parts) {
      translation.text += (translation.text.empty() ? "" : " ") + part[n].text;
      translation.score += part[n].score;
    }
  }
  return line;
}

}  // namespace

std::vector<TranslatedLine> Translator::translate(std::span<const std::string> lines, int64_t before) {
  const Random samples = Random(settings_.search.sampling.value_or(Sampling()).seed).at("samples");
  std::vector<Random> streams;
  std::vector<std::vector<int32_t>> sources;
  std::vector<Range> parts;
  for (const std::string& line : lines) {
    const int64_t first = std::ssize(sources);
    std::ranges::move(parts_of(line), std::back_inserter(sources));
    const Random own = samples.at(before + parts.size());
    parts.push_back({first, std::ssize(sources)});
    for (int64_t part = 0; part < parts.back().size(); ++part) streams.push_back(own.at(part));
  }
  std::vector<int64_t> lengths(sources.size());
  std::ranges::transform(sources, lengths.begin(), std::ranges::ssize);
  const std::vector<std::vector<Translation>> found =
      spread(model_, lengths, [&](const Hand& hand) { return search_in_batches(sources, streams, hand); });
  std::vector<TranslatedLine> results(lines.size());
  std::ranges::transform(parts, results.begin(), [&](Range range) {
    return join(std::span(found).subspan(range.begin, range.size()));
  });
  return results;
}

/// A long line is cut into even parts, between words where it has any. Each part ends in EOS.
std::vector<std::vector<int32_t>> Translator::parts_of(const std::string& line) const {
  const Vocabulary& vocabulary = model_.vocabulary;
  const std::vector<int32_t> pieces = vocabulary.encode(line);
  const int64_t count = std::ssize(pieces);
  std::vector<std::vector<int32_t>> parts;
  for (int64_t begin = 0; begin < count;) {
    const int64_t even_end = begin + divide_up(count - begin, divide_up(count - begin, settings_.max_length));
    int64_t end = even_end;
    while (end > begin && end < count && !vocabulary.starts_word(pieces[end])) --end;
    if (end == begin) end = even_end;
    parts.emplace_back(pieces.begin() + begin, pieces.begin() + end).push_back(vocabulary.eos());
    begin = end;
  }
  return parts;
}

/// A hand is in order of length, so the searches of a batch end at about the same step.
std::vector<std::vector<Translation>> Translator::search_in_batches(
    const std::vector<std::vector<int32_t>>& sources, std::span<const Random> streams,
    std::span<const int64_t> hand) {
  std::vector<std::vector<Translation>> found;
  for (auto next = hand.begin(); next != hand.end();) {
    std::vector<std::vector<int32_t>> batch;
    std::vector<Random> its_streams;
    for (int64_t tokens = 0; tokens < settings_.batch_tokens && next != hand.end(); ++next) {
      tokens += std::ssize(batch.emplace_back(sources[*next]));
      its_streams.push_back(streams[*next]);
    }
    for (const std::vector<Hypothesis>& hypotheses : search_.run(batch, its_streams)) {
      std::vector<Translation>& best = found.emplace_back();
      for (const Hypothesis& hypothesis : hypotheses) {
        best.push_back({model_.vocabulary.decode(hypothesis.pieces), hypothesis.score, hypothesis.pieces});
      }
    }
  }
  return found;
}

}  // namespace heddle
