#include "trainer/decoding/translator.hpp"

#include <numeric>

namespace heddle {

std::vector<TranslatedLine> Translator::translate(std::span<const std::string> lines) {
  std::vector<std::vector<int32_t>> sources;
  std::vector<Range> parts;
  for (const std::string& line : lines) {
    const int64_t first = std::ssize(sources);
    std::ranges::move(parts_of(line), std::back_inserter(sources));
    parts.push_back({first, std::ssize(sources)});
  }
  const std::vector<std::vector<Hypothesis>> found = search_in_batches(sources);
  std::vector<TranslatedLine> results(lines.size());
  std::ranges::transform(parts, results.begin(), [&](Range range) {
    return join(std::span(found).subspan(range.begin, range.size()));
  });
  return results;
}

/// A long line is cut into even parts, between words where it has any. Each part ends in EOS.
std::vector<std::vector<int32_t>> Translator::parts_of(const std::string& line) const {
  const std::vector<int32_t> pieces = vocabulary_.encode(line);
  const int64_t count = std::ssize(pieces);
  std::vector<std::vector<int32_t>> parts;
  for (int64_t begin = 0; begin < count;) {
    const int64_t even_end = begin + divide_up(count - begin, divide_up(count - begin, settings_.max_length));
    int64_t end = even_end;
    while (end > begin && end < count && !vocabulary_.starts_word(pieces[end])) --end;
    if (end == begin) end = even_end;
    parts.emplace_back(pieces.begin() + begin, pieces.begin() + end).push_back(vocabulary_.eos());
    begin = end;
  }
  return parts;
}

/// Sentences of like length go together, since their searches end at about the same step.
std::vector<std::vector<Hypothesis>> Translator::search_in_batches(
    const std::vector<std::vector<int32_t>>& sources) {
  std::vector<size_t> order(sources.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return sources[i].size(); });

  std::vector<std::vector<Hypothesis>> found(sources.size());
  for (size_t done = 0; done < order.size();) {
    std::vector<std::vector<int32_t>> batch;
    for (int64_t tokens = 0; tokens < settings_.batch_tokens && done + batch.size() < order.size();) {
      tokens += std::ssize(batch.emplace_back(sources[order[done + batch.size()]]));
    }
    for (std::vector<Hypothesis>& hypotheses : search_.run(batch)) {
      found[order[done++]] = std::move(hypotheses);
    }
  }
  return found;
}

/// The line's n-th best translation is its parts' n-th best ones in a row.
TranslatedLine Translator::join(std::span<const std::vector<Hypothesis>> parts) const {
  const size_t count =
      parts.empty() ? 1 : std::ranges::min_element(parts, {}, &std::vector<Hypothesis>::size)->size();
  TranslatedLine line{std::vector<Translation>(count), std::ssize(parts)};
  for (size_t n = 0; n < count; ++n) {
    Translation& translation = line.best[n];
    for (const std::vector<Hypothesis>& part : parts) {
      translation.text += (translation.text.empty() ? "" : " ") + vocabulary_.decode(part[n].pieces);
      translation.score += part[n].score;
    }
  }
  return line;
}

}  // namespace heddle
