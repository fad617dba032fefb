/// muP (Yang et al., 2022) for a model m times as wide as the base shape, and CompleteP (Dey et al., 2025)
/// for a stack n times as deep. Beside the standard rules at the base shape:
///
///   |                                 | initial deviation | Adam's learning rate | Adam's epsilon |
///   | embeddings, and the last norm   | 1                 | 1                    | 1 / m          |
///   | a matrix in a layer             | 1 / √m            | 1 / m                | 1 / (m n)      |
///   | a vector in a layer             | 1                 | 1                    | 1 / (m n)      |
///   | what writes the residual stream | the above / n     | the above / n        | 1 / m          |
///   | a classifier's matrix           | 1 / m             | 1 / m                | 1              |
///
/// The logits are divided by m, and the attention scores by d_k in place of its root: ModelConfig has those
/// factors. The fourth row is CompleteP's factor 1 / n on each sub-layer, moved into the last weights of that
/// sub-layer, where it gives the same updates and costs nothing. In a post-norm layer the norms belong to it
/// too. Muon's updates have a fixed root mean square and full rank, so it takes 1 / √m in place of 1 / m.
/// Weight decay is the same share of each weight in each step at any size.
#pragma once

#include "model/core/config.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

Scaling mup_scaling(const ModelConfig& config, const Parameter& parameter);

}  // namespace heddle
