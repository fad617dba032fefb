/// Which objective a model is trained on, from train.objective, model.kind and the data.
#pragma once

#include "io/data/mixture.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// The `chosen` one, or else the usual one for the kind.
Objective objective_on_text(ModelKind kind, std::optional<Objective> chosen = {});

/// For text in one language. Refuses an objective or data that the model cannot be trained on.
ExampleBuilder example_builder_for(const ModelConfig& model, std::optional<Objective> chosen,
                                   const Mixture& data);
/// For pairs, or labelled texts.
ExampleBuilder pair_builder_for(const ModelConfig& model, const Mixture& data);

/// The model with the head that the data needs.
ModelConfig with_head_for(ModelConfig model, const Mixture& data);

/// Refuses a valid.metric that the first validation set cannot give.
void check_metric(const RunSettings& settings, const Mixture& data);

/// The name of a classifier's loss.
constexpr const char* classification_loss = "classification";

/// What the loss measures on pairs, on monolingual text, or on both. Losses compare only where it is the
/// same.
std::string name_of_loss(ModelKind kind, std::optional<Objective> chosen, bool on_pairs, bool on_text);

}  // namespace heddle
