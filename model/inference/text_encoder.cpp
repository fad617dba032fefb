#include "model/inference/text_encoder.hpp"

#include <boost/algorithm/string/finder.hpp>
#include <boost/algorithm/string/iter_find.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <numeric>

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Guess, text, probability)

namespace {

std::vector<int32_t> encode_with_masks(const std::string& line, const Vocabulary& vocabulary, int32_t mask) {
  std::string text = boost::replace_all_copy(line, "[MASK]", mask_token);
  // The space belongs to the hidden piece, and a vocabulary that keeps layout would encode it.
  boost::replace_all(text, ' ' + std::string(mask_token), mask_token);
  std::vector<std::string> between;
  boost::iter_split(between, text, boost::first_finder(mask_token));
  std::vector<int32_t> pieces = vocabulary.encode(between.front());
  for (const std::string& after : std::span(between).subspan(1)) {
    pieces.push_back(mask);
    std::ranges::copy(vocabulary.encode_continuation(after), std::back_inserter(pieces));
  }
  return pieces;
}

}  // namespace

void TextEncoder::add_line(std::span<const int32_t> pieces, Parts& parts) const {
  const size_t line = parts.lines.empty() ? 0 : parts.lines.back() + 1;
  do {
    const std::span words = model_.vocabulary.first_words(pieces, context_ - 1);
    parts.pieces.emplace_back(words.begin(), words.end()).push_back(model_.vocabulary.eos());
    parts.lengths.push_back(std::ssize(words) + 1);
    parts.lines.push_back(line);
    pieces = pieces.subspan(words.size());
  } while (!pieces.empty());
}

Batch TextEncoder::batch_of(const Parts& parts, const Assignment& assignment, int32_t asked) {
  Batch batch;
  for (size_t i = 0; i < assignment.size(); ++i) {
    const std::vector<int32_t>& shown = parts.pieces[assignment[i]];
    std::vector<int32_t> labels = shown;
    std::ranges::replace_if(
        labels, [asked](int32_t id) { return id != asked; }, no_token);
    batch.add_pair({}, labels, static_cast<int64_t>(i), shown);
  }
  return batch;
}

std::vector<std::vector<Guesses>> TextEncoder::fill(std::span<const std::string> lines, int64_t count) {
  const Vocabulary& vocabulary = model_.vocabulary;
  const int32_t mask = vocabulary.find(mask_token).value();
  std::vector<bool> may_be_guessed(vocabulary.size());
  for (int32_t id = 0; id < vocabulary.size(); ++id)
    may_be_guessed[id] = vocabulary.is_text(id) && !vocabulary.is_blank(id);
  const int64_t wanted =
      std::min<int64_t>(vocabulary.size(), count + std::ranges::count(may_be_guessed, false));
  Parts parts;
  for (const std::string& line : lines) add_line(encode_with_masks(line, vocabulary, mask), parts);

  const std::vector<std::vector<Guesses>> found =
      spread_in_batches(model_, parts.lengths, batch_tokens_, [&](const Assignment& assignment) {
        const Batch batch = batch_of(parts, assignment, mask);
        std::vector<std::vector<Guesses>> masks(assignment.size());
        if (std::ranges::count(batch.target, mask, &Token::label) == 0) return masks;
        const Prediction prediction = replica_.predict(batch, nullptr, wanted);
        int64_t row = 0;
        for (const Token& token : batch.target) {
          if (token.label != mask) continue;
          const double log_sum = prediction.summaries[row].log_sum_exp();
          require_finite(log_sum);
          Guesses& guesses = masks[token.sentence].emplace_back();
          for (const auto [logit, id] : std::span(prediction.best).subspan(wanted * row++, wanted)) {
            if (may_be_guessed[id] && std::ssize(guesses) < count) {
              guesses.push_back({(vocabulary.starts_word(id) ? "" : "##") + vocabulary.decode(std::array{id}),
                                 std::exp(logit - log_sum)});
            }
          }
        }
        return masks;
      });
  std::vector<std::vector<Guesses>> results(lines.size());
  for (size_t i = 0; i < found.size(); ++i)
    std::ranges::copy(found[i], std::back_inserter(results[parts.lines[i]]));
  return results;
}

std::vector<std::vector<double>> TextEncoder::embed(std::span<const std::string> lines) {
  const int64_t width = model_.config.d_model;
  Parts parts;
  for (const std::string& line : lines) add_line(model_.vocabulary.encode(line), parts);

  const std::vector<std::vector<double>> sums =
      spread_in_batches(model_, parts.lengths, batch_tokens_, [&](const Assignment& assignment) {
        const Batch batch = batch_of(parts, assignment, no_token);
        const std::vector<float> states = replica_.states(batch);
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
