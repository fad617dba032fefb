/// What an encoder makes of lines of text: guesses at their masks, and a vector for each.
#pragma once

#include "model/inference/assignment.hpp"
#include "model/inference/inference_session.hpp"

namespace heddle {

struct Guess {
  std::string text;  ///< behind ## if it joins the piece before it
  double probability = 0;
};

/// For one mask, the likeliest first.
using Guesses = std::vector<Guess>;

/// All ranks make each call together, with the same lines, and all get every result. A line of more tokens
/// than the `context` is read in parts, as `prepare` cuts it.
class TextEncoder {
 public:
  TextEncoder(const ModelView& model, int64_t context, int64_t batch_tokens)
      : model_(model), replica_(model), context_(context), batch_tokens_(batch_tokens) {}

  /// For each <mask> or [MASK] of each line, so many pieces. None is blank.
  std::vector<std::vector<Guesses>> fill(std::span<const std::string> lines, int64_t count);

  /// For each line, the mean of the last layer's states over its tokens, EOS included.
  std::vector<std::vector<double>> embed(std::span<const std::string> lines);

 private:
  /// Each ends in EOS, and each line has at least one.
  struct Parts {
    std::vector<std::vector<int32_t>> pieces;
    std::vector<int64_t> lengths;
    std::vector<size_t> lines;
  };

  void add_line(std::span<const int32_t> pieces, Parts& parts) const;
  /// With a label wherever the piece is `asked` for.
  static Batch batch_of(const Parts& parts, const Assignment& assignment, int32_t asked);

  ModelView model_;
  InferenceSession replica_;
  int64_t context_;
  int64_t batch_tokens_;
};

}  // namespace heddle
