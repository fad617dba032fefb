/// Rewrites a model as one that gives the same outputs, and that a family can express.
#pragma once

#include "io/text/vocabulary.hpp"
#include "model/families/family.hpp"

namespace heddle {

/// A model, with its tensors under heddle's names.
struct LazyModel {
  ModelConfig config;
  LazyTensors tensors;
};

struct Conversion {
  Family family;
  LazyModel model;
  bool has_padding_token = false;  ///< as its last id, which is in no softmax
};

/// In the preferred family if that can express it, and else in the first that can. If none can, it names the
/// settings that the nearest lacks.
Conversion convert(const LazyModel& model, const Vocabulary& vocabulary, const std::string& preferred_type);

}  // namespace heddle
