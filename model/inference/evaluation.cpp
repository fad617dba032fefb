#include "model/inference/evaluation.hpp"

#include "io/scoring/bleu.hpp"
#include "io/scoring/chrf.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

Evaluation evaluate(Model model, std::span<const TextPair> text, const TranslateSettings& settings,
                    Tokenizer tokenizer) {
  Lines sources;
  std::array<Lines, 1> references;
  for (const auto& [source, reference] : text) {
    sources.push_back(source);
    references.front().push_back(composed(reference));
  }
  Lines translations;
  Lines hypotheses;
  for (const TranslatedLine& line : model.translate(sources, settings)) {
    translations.push_back(line.best.front().text);
    hypotheses.push_back(composed(translations.back()));
  }
  return {translations, corpus_bleu(hypotheses, references, {tokenizer}).score,
          corpus_chrf(hypotheses, references)};
}

}  // namespace heddle
