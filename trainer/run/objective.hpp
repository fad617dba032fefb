/// What a loss measures. Losses compare only where it is the same.
#pragma once

#include "model/core/config.hpp"

namespace heddle {

/// Its name, for a model of this kind on pairs, on text in one language, or on both.
inline std::string objective_of(ModelKind kind, bool on_pairs, bool on_text) {
  if (kind == ModelKind::decoder) return "next token";
  if (kind == ModelKind::encoder) return "masked tokens";
  return !on_text ? "translation" : on_pairs ? "translation and span corruption" : "span corruption";
}

}  // namespace heddle
