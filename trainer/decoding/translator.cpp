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
  std::vector<Random> streams;
  std::vector<std::vector<int32_t>> sources;
  std::vector<Range> parts;
  for (const std::string& line : lines) {
    const int64_t first = std::ssize(sources);
    std::ranges::move(parts_of(line), std::back_inserter(sources));
    const Random own = stream_of_line(settings_.search, before + std::ssize(parts));
    parts.push_back({first, std::ssize(sources)});
    for (int64_t part = 0; part < parts.back().size(); ++part) streams.push_back(own.at(part));
  }
  std::vector<int64_t> lengths(sources.size());
  std::ranges::transform(sources, lengths.begin(), std::ranges::ssize);
  const std::vector<std::vector<Translation>> found =
      spread_in_batches(model_, lengths, settings_.batch_tokens, [&](const Hand& batch) {
        std::vector<std::vector<Translation>> all;
        for (const std::vector<Hypothesis>& hypotheses :
             search_.run(pick(sources, batch), pick(streams, batch))) {
          std::vector<Translation>& best = all.emplace_back();
          for (const Hypothesis& one : hypotheses)
            best.push_back({model_.vocabulary.decode(one.pieces), one.score, one.pieces});
        }
        return all;
      });
  std::vector<TranslatedLine> results(lines.size());
  std::ranges::transform(parts, results.begin(), [&](Range range) {
    return join(std::span(found).subspan(range.begin, range.size()));
  });
  return results;
}

/// A long line is cut into even parts, between words where it has any. Each part follows the prefix, and ends
/// in EOS.
std::vector<std::vector<int32_t>> Translator::parts_of(const std::string& line) const {
  const Vocabulary& vocabulary = model_.vocabulary;
  const std::vector<int32_t> pieces = vocabulary.encode(line);
  std::vector<std::vector<int32_t>> parts;
  for (std::span rest = pieces; !rest.empty();) {
    const int64_t left = std::ssize(rest);
    const std::span words =
        vocabulary.first_words(rest, divide_up(left, divide_up(left, settings_.max_length)));
    std::vector<int32_t>& part = parts.emplace_back(prefix_);
    part.insert(part.end(), words.begin(), words.end());
    part.push_back(vocabulary.eos());
    rest = rest.subspan(words.size());
  }
  return parts;
}

}  // namespace heddle
