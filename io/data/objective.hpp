/// What a model is trained to predict. Which stacks it has is another matter: model.kind.
#pragma once

namespace heddle {

enum class Objective {
  translation,      ///< a pair's target from its source
  next_token,       ///< GPT's; a model with a source reads a random prefix there, and predicts the rest
  masked_tokens,    ///< BERT's; a model with a source reads the masked text there, and predicts the original
  span_corruption,  ///< T5's: a sentinel stands for each masked span, and the target lists them
  answer,           ///< a decoder reads a pair's source as a prompt, and predicts its target
  classification,   ///< the label of a text, or of a pair of texts
};

}  // namespace heddle
