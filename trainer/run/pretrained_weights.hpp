/// The weights that fine-tuning starts from, where the data may need another head than the model has.
#pragma once

#include "io/models/stored_model.hpp"
#include "model/core/config.hpp"

namespace heddle {

/// The stored model's weights for one of these settings. What it lacks of that one's head comes from its
/// spare tensors, or else is `random`. A classifier is kept if its labels are the same set, in any order. If
/// it `logs`, it says what is new. The model must outlive the result.
ShardSource pretrained_weights(const StoredModel& model, const ModelConfig& config, ShardSource random,
                               bool logs);

}  // namespace heddle
