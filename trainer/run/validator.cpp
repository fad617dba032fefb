#include "trainer/run/validator.hpp"

#include "io/scoring/accuracy.hpp"
#include "io/scoring/bleu.hpp"
#include "io/scoring/chrf.hpp"
#include "io/scoring/language.hpp"
#include "io/scoring/tokenizer.hpp"
#include "io/text/unicode.hpp"
#include "model/inference/classify.hpp"
#include "model/inference/model.hpp"
#include "trainer/run/validation_text.hpp"
#include "trainer/step/objective.hpp"

namespace heddle {

namespace {

Tokenizer tokenizer_of(const ValidationSet& set, const RunSettings& settings) {
  return tokenizer_for(settings.valid_tokenizer, side_of(set.text, &TextPair::target));
}

bool has_pairs(const Mixture& data) { return std::ranges::any_of(data.datasets(), &Dataset::is_parallel); }
bool has_text(const Mixture& data) { return std::ranges::any_of(data.datasets(), &Dataset::is_text); }

/// One forward pass gives the loss and the predictions.
ValidationScores classifier_scores(const Corpus& examples, const ModelView& view, int64_t batch_tokens) {
  ModelRunner runner(view);
  std::vector<int32_t> predicted;
  std::vector<int32_t> truth;
  double nll = 0;
  for (const Classification& one : classify(runner, examples, 1, batch_tokens)) {
    truth.push_back(std::ranges::max(examples[std::ssize(truth)].target));
    predicted.push_back(one.best.front().first);
    nll += one.nll;
  }
  const auto [accuracy, macro_f1] = class_scores(predicted, truth);
  return {.nll = nll / static_cast<double>(examples.size()), .accuracy = accuracy, .macro_f1 = macro_f1};
}

}  // namespace

Validator::Validator(const Mixture& data, const RunSettings& settings, const RunFolder& folder,
                     std::optional<TrainingDataStats> trained_on)
    : vocabulary_(data.vocabulary()),
      settings_(settings),
      folder_(folder),
      sets_(data.validation_sets()),
      trained_on_(std::move(trained_on)) {
  if (has_pairs(data) && has_text(data))
    mixed_objective_ = name_of_loss(settings.model.kind, settings.train.objective, true, true);
}

std::vector<ValidationScores> Validator::validate(Trainer& trainer) const {
  std::vector<ValidationScores> all;
  for (const ValidationSet& set : sets_) {
    ValidationScores& scores = all.emplace_back(
        settings_.model.head == HeadKind::classifier
            ? classifier_scores(set.pairs, trainer.view(vocabulary_), search_tokens(settings_))
            : ValidationScores{.nll = trainer.validate(set.pairs)});
    if (all.size() > 1) scores.set = set.name;
    if (!mixed_objective_.empty())
      scores.objective =
          name_of_loss(settings_.model.kind, settings_.train.objective, set.has_sources, !set.has_sources);
    if (!settings_.valid_bleu || !set.has_sources || !std::isfinite(scores.nll)) continue;
    const ModelView view = trainer.view(vocabulary_, trained_on_);
    const std::vector<TranslatedLine> translated =
        Model({view}, search_tokens(settings_))
            .translate(side_of(set.text, &TextPair::source), {.search = {.beam = settings_.valid_beam}});
    // Both sides are compared in NFC, the only form that a model learns to write.
    std::string text;
    Lines hypotheses;
    std::array<Lines, 1> references;
    for (size_t i = 0; i < translated.size(); ++i) {
      text += translated[i].best.front().text + '\n';
      hypotheses.push_back(composed(translated[i].best.front().text));
      references.front().push_back(composed(set.text[i].target));
    }
    const Tokenizer tokenizer = tokenizer_of(set, settings_);
    scores.tokenizer = name_of(tokenizer);
    scores.bleu = corpus_bleu(hypotheses, references, {tokenizer}).score;
    scores.chrf = corpus_chrf(hypotheses, references);
    view.world.on_leader([&] {
      folder_.write_translations(trainer.progress().step, scores.set, text);
      if (scores.set.empty()) keep_validation_text(folder_, set.text);
    });
  }
  return all;
}

double Validator::cost_in_steps() const {
  constexpr double searching_to_training = 10;
  double batches = 0;
  for (const ValidationSet& set : sets_) {
    batches += static_cast<double>(divide_up(set.pairs.target_tokens(), settings_.train.batch_tokens));
  }
  return settings_.valid_bleu ? searching_to_training * batches : batches;
}

void check_tokenizer(const RunSettings& settings) {
  if (settings.valid_bleu && settings.valid_tokenizer) LineTokenizer{*settings.valid_tokenizer};
}

std::string validation_basis(const Mixture& data, const RunSettings& settings) {
  const std::vector<ValidationSet> sets = data.validation_sets();
  if (sets.empty()) return "";
  const ValidationSet& set = sets.front();
  std::string basis = fingerprint_of(set.text);
  const ModelKind kind = settings.model.kind;
  if (!set.has_sources && objective_on_text(kind, settings.train.objective) != objective_on_text(kind))
    basis += ' ' + name_of_loss(kind, settings.train.objective, false, true);
  if (settings.valid_metric == Metric::loss || !data.labels().empty()) return basis;
  basis += fmt::format(" beam {}", settings.valid_beam);
  // A stored basis that says no more than that stands for 13a, on the references as they were typed.
  if (const Tokenizer tokenizer = tokenizer_of(set, settings);
      settings.valid_metric == Metric::bleu && tokenizer != Tokenizer::v13a) {
    basis += " tok " + name_of(tokenizer);
  }
  const auto is_composed = [](const TextPair& pair) { return composed(pair.target) == pair.target; };
  return std::ranges::all_of(set.text, is_composed) ? basis : basis + " nfc";
}

DataOverview overview_of(const Mixture& data) {
  DataOverview overview{.fingerprint = data.fingerprint(),
                        .vocabulary = data.vocabulary().size(),
                        .has_pairs = has_pairs(data),
                        .has_text = has_text(data),
                        .classes = std::ssize(data.labels())};
  const std::vector<ValidationSet> sets = data.validation_sets();
  if (sets.empty()) return overview;
  overview.validation = fingerprint_of(sets.front().text);
  if (!sets.front().has_sources) return overview;
  overview.sources = side_of(sets.front().text, &TextPair::source);
  overview.references = side_of(sets.front().text, &TextPair::target);
  overview.source_language = language_by_script(overview.sources);
  overview.reference_language = language_by_script(overview.references);
  const size_t samples = std::min(overview.sources.size(), DataOverview::most_samples);
  overview.sources.resize(samples);
  overview.references.resize(samples);
  return overview;
}

}  // namespace heddle
