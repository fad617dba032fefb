/// The weights of every attention head, for one sentence and its translation.
#pragma once

#include <map>

#include "model/inference/model_runner.hpp"

namespace heddle {

struct AttentionMaps {
  using Weights = std::vector<std::vector<float>>;  ///< [query][key]

  std::vector<int32_t> source;  ///< both with their special tokens
  std::vector<int32_t> target;
  std::map<std::string, std::vector<Weights>> heads;  ///< by names such as decoder/0/cross_attention
};

/// All ranks call it together, and all get the same. The source has its special tokens, and the target none.
AttentionMaps attention_maps(ModelRunner& runner, std::vector<int32_t> source, std::vector<int32_t> target);

}  // namespace heddle
