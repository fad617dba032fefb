/// Rules that map heddle's tensors to those of a Hugging Face model: their names, and their values.
#pragma once

#include <map>

#include "io/models/stored_model.hpp"
#include "model/core/config.hpp"

namespace heddle {

/// What turns our values into theirs.
enum class Transform {
  none,
  transpose,          ///< a vector stays as it is
  deinterleave_rows,  ///< the even rows first, and then the odd ones
  deinterleave_cols,
  times_root_d_model,
  over_root_d_model,
};

/// A * in our name matches what lies between two slashes, and takes the place of the next * in theirs. The
/// tensors of rules that give the same name are concatenated by rows, in the rules' order, and then
/// transformed.
struct TensorRule {
  std::string ours;
  std::string theirs;
  Transform transform = Transform::none;
};

struct RuleMatch {
  const TensorRule* rule;
  std::string theirs;  ///< with each * filled in
};

/// The first rule that matches our tensor. Throws if there is none, so no tensor is ever left out.
RuleMatch match(std::span<const TensorRule> rules, const std::string& ours);

enum class Direction { to_theirs, to_ours };

/// `ours` is the whole tensor.
std::vector<float> transformed(Transform transform, Direction direction, const TensorShard& ours,
                               std::span<const float> values, const ModelConfig& model);

/// It is read only when it is written, so that few are in memory at a time.
struct LazyTensor {
  std::vector<int64_t> shape;
  std::function<std::vector<float>()> values;
};

using LazyTensors = std::map<std::string, LazyTensor>;

/// Every tensor of the stored model, as theirs. Both models must outlive the result.
LazyTensors apply_rules(std::span<const TensorRule> rules, const StoredModel& stored,
                        const ModelConfig& model);

LazyTensor zeros(const std::vector<int64_t>& shape);

/// The model's sinusoids as learned position embeddings.
LazyTensor sinusoid_matrix(const ModelConfig& model);

}  // namespace heddle
