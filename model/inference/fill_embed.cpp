/// Model::fill and Model::embed: what an encoder-only model makes of lines of text.
#include <boost/algorithm/string.hpp>
#include <numeric>

#include "io/text/unicode.hpp"
#include "model/inference/data_parallel_inference.hpp"
#include "model/inference/model.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MaskCandidate, text, probability)

namespace {

/// Without the space before it. One that goes on with a word is marked by ##, as BERT marks it.
std::string candidate_text(int32_t id, const Vocabulary& vocabulary) {
  const std::string mark = vocabulary.starts_word(id) ? "" : "##";
  if (!vocabulary.is_imported()) return mark + vocabulary.decode(std::array{id});
  std::string text = utf8(code_points(vocabulary.token_bytes(id)));
  std::ranges::replace_if(text, boost::is_any_of("\t\r\n"), ' ');
  return mark + boost::trim_left_copy(text);
}

/// Lines, cut to fit the context. Each part has its special tokens, and each line has at least one part.
struct LineParts {
  std::vector<std::vector<int32_t>> tokens;
  std::vector<int64_t> lengths;
  std::vector<size_t> lines;

  void add_line(std::span<const int32_t> rest, const Vocabulary& vocabulary, int64_t context) {
    const size_t line = lines.empty() ? 0 : lines.back() + 1;
    const SpecialTokens& specials = vocabulary.target_specials();
    if (context <= specials.count()) {
      throw SharedError(
          fmt::format("a context of {} leaves no room for text among the special tokens", context), true);
    }
    do {
      const std::span words = vocabulary.first_words(rest, context - specials.count());
      lengths.push_back(std::ssize(tokens.emplace_back(specials.around(words))));
      lines.push_back(line);
      rest = rest.subspan(words.size());
    } while (!rest.empty());
  }

  /// With a label wherever the token is `labelled`.
  Batch batch_of(const Assignment& assignment, int32_t labelled) const {
    Batch batch;
    for (int64_t i = 0; i < std::ssize(assignment); ++i) {
      std::vector<int32_t> labels = tokens[assignment[i]];
      std::ranges::replace_if(
          labels, [labelled](int32_t id) { return id != labelled; }, no_token);
      batch.add_pair({}, labels, i, tokens[assignment[i]]);
    }
    return batch;
  }
};

}  // namespace

std::vector<FilledMasks> Model::fill(std::span<const std::string> lines, int64_t count) {
  const Vocabulary& vocabulary = view().vocabulary;
  if (!vocabulary.mask()) throw SharedError("the model's vocabulary has no mask token", true);
  const int32_t mask = *vocabulary.mask();
  std::vector<bool> is_visible(vocabulary.size());
  for (int32_t id = 0; id < vocabulary.size(); ++id)
    is_visible[id] = vocabulary.is_text(id) && !vocabulary.is_blank(id);
  const int64_t wanted = std::min<int64_t>(vocabulary.size(), count + std::ranges::count(is_visible, false));
  LineParts parts;
  for (const std::string& line : lines)
    parts.add_line(vocabulary.encode_with_masks(line), vocabulary, context_);

  const std::vector<FilledMasks> found =
      map_over_batches(view(), parts.lengths, batch_tokens_, [&](const Assignment& assignment) {
        const Batch batch = parts.batch_of(assignment, mask);
        std::vector<FilledMasks> masks(assignment.size());
        if (std::ranges::count(batch.target, mask, &Token::label) == 0) return masks;
        const TopTokens top = runner().top_tokens(batch, wanted);
        int64_t row = 0;
        for (const Token& token : batch.target) {
          if (token.label != mask) continue;
          const double log_sum = top.summaries[row].log_sum_exp();
          require_finite(log_sum);
          std::vector<MaskCandidate>& candidates = masks[token.sentence].emplace_back();
          for (const auto [logit, id] : std::span(top.best).subspan(wanted * row++, wanted)) {
            if (is_visible[id] && std::ssize(candidates) < count) {
              candidates.push_back({candidate_text(id, vocabulary), std::exp(logit - log_sum)});
            }
          }
        }
        return masks;
      });
  std::vector<FilledMasks> results(lines.size());
  for (size_t i = 0; i < found.size(); ++i)
    std::ranges::copy(found[i], std::back_inserter(results[parts.lines[i]]));
  return results;
}

std::vector<std::vector<double>> Model::embed(std::span<const std::string> lines) {
  const Vocabulary& vocabulary = view().vocabulary;
  const int64_t width = view().config.d_model;
  LineParts parts;
  for (const std::string& line : lines) parts.add_line(vocabulary.encode(line), vocabulary, context_);

  const std::vector<std::vector<double>> sums =
      map_over_batches(view(), parts.lengths, batch_tokens_, [&](const Assignment& assignment) {
        const Batch batch = parts.batch_of(assignment, no_token);
        const std::vector<float> states = runner().hidden_states(batch);
        require_finite(std::reduce(states.begin(), states.end()));
        std::vector own(assignment.size(), std::vector<double>(width));
        for (int64_t row = 0; row < std::ssize(batch.target); ++row) {
          for (int64_t f = 0; f < width; ++f) own[batch.target[row].sentence][f] += states[row * width + f];
        }
        return own;
      });
  std::vector<double> tokens(lines.size());
  for (size_t i = 0; i < sums.size(); ++i) tokens[parts.lines[i]] += static_cast<double>(parts.lengths[i]);
  std::vector means(lines.size(), std::vector<double>(width));
  for (size_t i = 0; i < sums.size(); ++i) {
    for (int64_t f = 0; f < width; ++f) means[parts.lines[i]][f] += sums[i][f] / tokens[parts.lines[i]];
  }
  return means;
}

}  // namespace heddle
