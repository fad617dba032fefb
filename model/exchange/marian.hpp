/// How heddle's model corresponds to the MarianMTModel of Hugging Face's transformers.
#pragma once

#include <nlohmann/json.hpp>

#include "model/core/config.hpp"
#include "parallel/core/tensor_shard.hpp"

namespace heddle::marian {

constexpr const char* table = "model.shared.weight";
constexpr const char* logit_bias = "final_logits_bias";
constexpr const char* pad_piece = "<pad>";

/// Their name for one of our tensors.
std::string name_of(const TensorShard& weight);

/// Marian keeps all sines before all cosines. The order of the model's features makes no other difference, so
/// this moves them wherever the tensor has them: to Marian's order, or back.
enum class Order { theirs, ours };
std::vector<float> reordered(const TensorShard& weight, std::span<const float> values, Order to);

/// Their config.json, with a padding piece after all of ours. Refuses, by name, a setting that it cannot
/// express.
nlohmann::json config_of(const ModelConfig& model, int32_t eos, const std::string& origin);

/// Ours, with all of their pieces and no bias on the logits. Refuses a key that heddle cannot follow.
ModelConfig model_of(const nlohmann::json& config, const std::string& origin);

}  // namespace heddle::marian
