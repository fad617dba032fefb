/// The few rows of the last hidden states that have a label, which are all that some heads read.
#pragma once

#include "model/core/layer_context.hpp"

namespace heddle {

/// The vectors to take logits of, with a token for each that holds its label.
struct LogitInputs {
  Tensor x;
  std::span<const Token> tokens;
};

/// Of the states of `all` the tokens. The result is kept, and padded to whole tiles. If the batch has two
/// copies, those of a token are neighbours in it.
LogitInputs gather_labelled(Tensor all, LayerContext& context);

/// Its backward: from the gradient of those rows to that of all.
Tensor scatter_labelled(Tensor d_x, LayerContext& context);

}  // namespace heddle
