#include "trainer/step/objective.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

Objective objective_on_text(ModelKind kind, std::optional<Objective> chosen) {
  if (chosen) return *chosen;
  if (kind == ModelKind::encoder_decoder) return Objective::span_corruption;
  return kind == ModelKind::decoder ? Objective::next_token : Objective::masked_tokens;
}

ExampleBuilder example_builder_for(const ModelConfig& model, std::optional<Objective> chosen,
                                   const Mixture& data) {
  const Objective objective = objective_on_text(model.kind, chosen);
  if (!model.has_source() && objective != objective_on_text(model.kind)) {
    throw InputError(
        "model.kind {} learns only to predict {}; set train.objective to auto, or model.kind to "
        "encoder-decoder",
        name_of(model.kind), model.decodes(Side::target) ? "the next token" : "masked tokens");
  }
  ExampleBuilder builder;
  for (const Dataset& dataset : data.datasets()) {
    const std::string folder = dataset.folder();
    if (dataset.is_text()) {
      builder = {objective, model.has_source(), masked_fraction, dataset.vocabulary(), folder};
    } else if (!model.has_source()) {
      throw InputError(
          "model.kind {} learns from text in one language, but {} holds pairs; prepare the text with "
          "--train-text",
          name_of(model.kind), folder);
    }
  }
  if (chosen && builder.objective() == Objective::translation) {
    throw InputError(
        "train.objective is for text in one language, but {} holds pairs; set it to auto to translate them",
        data.datasets().front().folder().string());
  }
  return builder;
}

std::string name_of_loss(ModelKind kind, std::optional<Objective> chosen, bool on_pairs, bool on_text) {
  const Objective objective = objective_on_text(kind, chosen);
  if (kind != ModelKind::encoder_decoder)
    return objective == Objective::next_token ? "next token" : "masked tokens";
  if (!on_text) return "translation";
  const std::string name = objective == Objective::next_token      ? "prefix continuation"
                           : objective == Objective::masked_tokens ? "denoising"
                                                                   : "span corruption";
  return on_pairs ? "translation and " + name : name;
}

}  // namespace heddle
