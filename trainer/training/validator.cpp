#include "trainer/training/validator.hpp"

#include "io/storage/checksum.hpp"
#include "trainer/decoding/evaluation.hpp"

namespace heddle {

std::vector<ValidationScores> Validator::validate(Trainer& trainer) const {
  std::vector<ValidationScores> all;
  for (const ValidationSet& set : sets_) {
    ValidationScores& scores =
        all.emplace_back(ValidationScores{all.empty() ? "" : set.name, trainer.validate(set.pairs)});
    if (!settings_.valid_bleu || !set.has_sources || !std::isfinite(scores.nll)) continue;
    const ModelView model = trainer.view(vocabulary_);
    const Evaluation found =
        evaluate(model, set.text,
                 {.search = {.beam = settings_.valid_beam}, .batch_tokens = search_tokens(settings_)});
    scores.bleu = found.bleu;
    scores.chrf = found.chrf;
    model.world.on_leader([&] {
      std::string text;
      for (const std::string& line : found.translations) text += line + '\n';
      folder_.write_translations(trainer.progress().step, scores.set, text);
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

std::string validation_fingerprint(const Mixture& data) {
  const std::vector<ValidationSet> sets = data.validation_sets();
  if (sets.empty()) return "";
  Checksum checksum;
  for (const auto& [source, target] : sets.front().text) {
    const std::string lines = fmt::format("{}\n{}\n", source, target);
    checksum.add(std::as_bytes(std::span(lines)));
  }
  return checksum.hex();
}

}  // namespace heddle
