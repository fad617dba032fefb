#include "launch/reports/scored_lines.hpp"

#include "io/text/unicode.hpp"
#include "trainer/run/validation_text.hpp"

namespace heddle {

namespace {

Lines composed_lines(Lines lines) {
  for (std::string& line : lines) line = composed(line);
  return lines;
}

Lines without_shared_words(Lines lines) {
  if (lines.size() < 2) return lines;
  const auto [first, last] = std::ranges::minmax(lines);
  const std::string shared(first.begin(), std::ranges::mismatch(first, last).in1);
  for (std::string& line : lines) line.erase(0, shared.rfind(' ') + 1);
  return lines;
}

TokenizerChoice tokenizer_named(const std::string& name) {
  for (const auto& [its_name, choice] : tokenizer_choices()) {
    if (its_name == name) return choice;
  }
  return std::nullopt;
}

}  // namespace

ScoredLines::ScoredLines(const Lines& translations, std::span<const TextPair> text,
                         const std::string& tokenizer_name) {
  const std::array targets{composed_lines(side_of(text, &TextPair::target))};
  const Tokenizer for_targets = tokenizer_for(tokenizer_named(tokenizer_name), targets.front());
  std::vector<TextPair> without_sources;
  for (const std::string& target : targets.front()) without_sources.push_back({"", target});
  references = fingerprint_of(without_sources);
  tokenizer = name_of(for_targets);
  counts = bleu_counts(composed_lines(translations), targets, {for_targets});

  const Lines sources = without_shared_words(composed_lines(side_of(text, &TextPair::source)));
  const Tokenizer for_sources = tokenizer_for({}, sources);
  length_unit = for_sources == Tokenizer::v13a ? "words" : "characters";
  const LineTokenizer splitter(for_sources == Tokenizer::v13a ? Tokenizer::none : Tokenizer::characters);
  for (const std::string& source : sources) source_lengths.push_back(std::ssize(splitter.tokenize(source)));
}

std::vector<LengthBucket> bleu_by_length(const ScoredLines& scored) {
  std::vector<int64_t> sorted = scored.source_lengths;
  std::ranges::sort(sorted);
  std::vector<LengthBucket> buckets;
  for (const int64_t percent : {20, 40, 60, 80, 95, 100}) {
    const int64_t shorter = buckets.empty() ? -1 : buckets.back().longest;
    const int64_t longest = sorted.at(divide_up(percent * std::ssize(sorted), 100) - 1);
    if (longest == shorter) continue;
    LengthBucket& bucket =
        buckets.emplace_back(LengthBucket{*std::ranges::upper_bound(sorted, shorter), longest});
    BleuCounts counts;
    for (size_t i = 0; i < sorted.size(); ++i) {
      const int64_t length = scored.source_lengths[i];
      if (length <= shorter || length > longest) continue;
      counts += scored.counts[i];
      bucket.mean_length += static_cast<double>(length);
      ++bucket.lines;
    }
    bucket.mean_length /= static_cast<double>(bucket.lines);
    bucket.bleu = bleu_of(counts).score;
  }
  return buckets;
}

}  // namespace heddle
