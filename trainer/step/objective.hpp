/// Which objective a model is trained on, from train.objective, model.kind and the data.
#pragma once

#include "io/data/mixture.hpp"
#include "model/core/config.hpp"

namespace heddle {

/// The `chosen` one, or else the usual one for the kind.
Objective objective_on_text(ModelKind kind, std::optional<Objective> chosen = {});

/// Refuses an objective or data that the model cannot be trained on.
ExampleBuilder example_builder_for(const ModelConfig& model, std::optional<Objective> chosen,
                                   const Mixture& data);

/// What the loss measures on pairs, on monolingual text, or on both. Losses compare only where it is the
/// same.
std::string name_of_loss(ModelKind kind, std::optional<Objective> chosen, bool on_pairs, bool on_text);

}  // namespace heddle
