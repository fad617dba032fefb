#include "trainer/step/objective.hpp"

#include "model/inference/classify.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

Objective objective_on_text(ModelKind kind, std::optional<Objective> chosen) {
  if (chosen) return *chosen;
  if (kind == ModelKind::encoder_decoder) return Objective::span_corruption;
  return kind == ModelKind::decoder ? Objective::next_token : Objective::masked_tokens;
}

ExampleBuilder example_builder_for(const ModelConfig& model, std::optional<Objective> chosen,
                                   const Mixture& data) {
  if (!data.labels().empty()) {
    if (!chosen) return {};
    throw InputError(
        "train.objective is for text in one language, but {} holds labelled texts; set it to auto",
        data.datasets().front().folder().string());
  }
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
    } else if (model.kind == ModelKind::encoder) {
      throw InputError(
          "model.kind {} learns from text in one language or from labels, but {} holds pairs; prepare the "
          "text with --train-text or --train-labelled",
          name_of(model.kind), folder);
    } else if (model.kind == ModelKind::decoder && !dataset.prefix().empty()) {
      throw InputError(
          "{} was prepared with --prefix, but a decoder reads its prompts as they are typed; prepare it "
          "without, and put those words in the prompts",
          folder);
    }
  }
  if (chosen && builder.objective() == Objective::translation) {
    throw InputError(
        "train.objective is for text in one language, but {} holds pairs; set it to auto to translate them",
        data.datasets().front().folder().string());
  }
  return builder;
}

ExampleBuilder pair_builder_for(const ModelConfig& model, const Mixture& data) {
  if (!data.labels().empty()) return classifier_builder(model, data.vocabulary());
  return model.kind == ModelKind::decoder ? ExampleBuilder::for_answers(data.vocabulary()) : ExampleBuilder();
}

ModelConfig with_head_for(ModelConfig model, const Mixture& data) {
  model.labels = data.labels();
  model.head = model.labels.empty() ? HeadKind::language_model : HeadKind::classifier;
  return model;
}

void check_metric(const RunSettings& settings, const Mixture& data) {
  const Metric metric = settings.valid_metric;
  if (metric == Metric::loss) return;
  const bool judges_labels = metric == Metric::accuracy || metric == Metric::macro_f1;
  for (const Dataset& dataset : data.datasets()) {
    const bool has_labels = !dataset.labels().empty();
    if (judges_labels ? !has_labels : !dataset.is_parallel()) {
      throw InputError("valid.metric judges {}, but {} holds {}; leave it at loss{}",
                       judges_labels ? "labels" : "translations", dataset.folder().string(),
                       has_labels          ? "labelled texts"
                       : dataset.is_text() ? "text in one language"
                                           : "pairs",
                       has_labels ? ", or choose accuracy or macro-f1" : "");
    }
    if (!dataset.validation_names().empty()) break;
  }
  if (!judges_labels && !settings.model.has_source())
    throw InputError(
        "valid.metric judges translations, which a decoder-only model does not make; leave it at loss");
}

std::string name_of_loss(ModelKind kind, std::optional<Objective> chosen, bool on_pairs, bool on_text) {
  const Objective objective = objective_on_text(kind, chosen);
  if (kind == ModelKind::decoder && on_pairs) return on_text ? "answer and next token" : "answer";
  if (kind != ModelKind::encoder_decoder)
    return objective == Objective::next_token ? "next token" : "masked tokens";
  if (!on_text) return "translation";
  const std::string name = objective == Objective::next_token      ? "prefix continuation"
                           : objective == Objective::masked_tokens ? "denoising"
                                                                   : "span corruption";
  return on_pairs ? "translation and " + name : name;
}

}  // namespace heddle
