/// What the export and the import of transformers' MarianMTModel share.
#pragma once

#include "model/exchange/family.hpp"

namespace heddle::marian {

constexpr const char* embeddings = "model.shared.weight";
constexpr const char* logit_bias = "final_logits_bias";
constexpr const char* pad_piece = "<pad>";

/// Ours, with all of their token ids and no bias on the logits. Refuses a key that heddle cannot follow.
ModelConfig model_of(const nlohmann::json& config, const std::string& origin);

}  // namespace heddle::marian
