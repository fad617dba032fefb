/// What kernels know of a batch: its tokens, its sentences, and the dropout masks that follow from them.
#pragma once

#include "parallel/core/random.hpp"
#include "parallel/core/range.hpp"

namespace heddle {

/// As an id, the zero vector that starts a target or pads a batch. As a label, nothing to predict.
constexpr int32_t no_token = -1;

/// One row of a batch.
struct Token {
  int32_t id = no_token;
  int32_t label = no_token;
  int32_t sentence = 0;  ///< within the step's whole batch, over all ranks and micro-batches
  int32_t position = 0;
  int32_t type = 0;  ///< 1 in the second text of a pair
};

/// Rows of queries, and the rows of keys that they attend to. Either count may be zero.
struct Span {
  int32_t first_query;
  int32_t queries;
  int32_t first_key;
  int32_t keys;
};

/// Dropout at one place of the model in one step. Feature f of a token is kept if `keeps(of(token), f)`.
struct Dropout {
  Random random;
  uint32_t threshold = 0;  ///< 0 keeps everything
  float scale = 1;         ///< of what is kept

  static Dropout with_rate(double rate, Random random) {
    return {random, static_cast<uint32_t>(rate * 0x1p32), static_cast<float>(1 / (1 - rate))};
  }

  HEDDLE_PORTABLE Random of(const Token& token) const {
    return random.at(static_cast<uint64_t>(token.sentence) << 32 | static_cast<uint32_t>(token.position));
  }

  HEDDLE_PORTABLE bool keeps(Random stream, uint32_t draw) const { return stream.bits(draw) >= threshold; }
};

}  // namespace heddle
