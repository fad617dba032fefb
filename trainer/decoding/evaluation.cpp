#include "trainer/decoding/evaluation.hpp"

#include "trainer/scoring/bleu.hpp"
#include "trainer/scoring/chrf.hpp"

namespace heddle {

Evaluation evaluate(const ModelView& model, std::span<const TextPair> text, Translator::Settings settings) {
  Lines sources;
  std::array<Lines, 1> references;
  for (const auto& [source, reference] : text) {
    sources.push_back(source);
    references.front().push_back(reference);
  }
  Lines translations;
  for (const TranslatedLine& line : Translator(model, std::move(settings)).translate(sources)) {
    translations.push_back(line.best.front().text);
  }
  return {translations, corpus_bleu(translations, references).score, corpus_chrf(translations, references)};
}

}  // namespace heddle
