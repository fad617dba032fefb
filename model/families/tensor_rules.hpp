/// Rules that map heddle's tensors to those of a Hugging Face model, and back: their names, and their values.
#pragma once

#include <optional>

#include "model/core/config.hpp"
#include "model/families/lazy_tensor.hpp"

namespace heddle {

/// What turns our values into theirs.
enum class Transform {
  none,
  transpose,          ///< a vector stays as it is
  as_row,             ///< of a vector
  deinterleave_rows,  ///< the even rows first, and then the odd ones
  deinterleave_cols,  ///< a vector stays as it is
};

/// A * in our name matches what lies between two slashes, and takes the place of the next * in theirs. The
/// tensors of rules that give the same name are stacked in the rules' order, and then transformed.
struct TensorRule {
  std::string ours;
  std::string theirs;
  Transform transform = Transform::none;
  bool ModelConfig::*only_if = nullptr;
};

/// By the first rule that matches our tensor, if one does.
std::optional<std::string> their_name(std::span<const TensorRule> rules, const ModelConfig& model,
                                      const std::string& ours);

/// Throws if no rule matches a tensor, so none is ever left out.
LazyTensors to_theirs(std::span<const TensorRule> rules, const ModelConfig& model, const LazyTensors& ours);

/// Gives their tensor of this name, which must have this shape.
using TensorLookup = std::function<LazyTensor(const std::string& name, const std::vector<int64_t>& shape)>;

/// The reverse of `to_theirs`, for the wanted tensors.
LazyTensors to_ours(std::span<const TensorRule> rules, const ModelConfig& model,
                    std::span<const TensorShard> wanted, const TensorLookup& theirs);

}  // namespace heddle
