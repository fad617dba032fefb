/// The kernel calls of recurrent models, under the rules of kernels.hpp. Only CPUs have them.
#pragma once

#include <span>
#include <type_traits>

#include "model/kernels/tokens.hpp"
#include "parallel/core/tensor.hpp"

namespace heddle {

/// An LSTM of n units over the queries of each span. With (i, f, g, o) = gates + previous · weightᵀ:
/// cell = σ(f + forget_bias) · the cell before + σ(i) tanh(g), and out = σ(o) tanh(cell).
struct Lstm {
  static constexpr const char* name = "Lstm";
  /// A new cell keeps most of its state (Jozefowicz et al., 2015).
  static constexpr float forget_bias = 1;

  std::span<const Span> spans;  ///< every row is in exactly one
  bool reverse;                 ///< reads each span from its last row to its first
  Tensor weight;                ///< [4 n, n]
  Tensor gates;                 ///< [rows, 4 n]: the input's terms, which the gates' values replace
  Tensor initial_hidden;        ///< of the first spans, if any; the others start from zeros
  Tensor initial_cell;          ///< the same, in either type
  Tensor previous;              ///< [rows, n]: where it writes the hidden state that each row starts from
  Tensor cells;                 ///< fp32, [rows, n]
  Tensor out;
};

/// Replaces the forward's `gates` by the gradient of their sums, from which a Gemm makes the weight's.
struct LstmGradient {
  static constexpr const char* name = "LstmGradient";

  Lstm forward;
  Tensor d_out;
  Tensor d_initial_hidden;  ///< these two are replaced
  Tensor d_initial_cell;
};

/// out = softmax(scorer · tanh(query + key)) values, for each span. A query with no keys gives zeros.
struct AdditiveAttention {
  static constexpr const char* name = "AdditiveAttention";

  Tensor queries;
  Tensor keys;
  Tensor values;
  Tensor scorer;                ///< a vector
  std::span<const Span> spans;  ///< as an AttentionMask's
  int32_t most_keys;
  Tensor out;
};

/// Writes all of the first three gradients.
struct AdditiveAttentionGradient {
  static constexpr const char* name = "AdditiveAttentionGradient";

  AdditiveAttention forward;
  Tensor d_out;
  Tensor d_queries;
  Tensor d_keys;
  Tensor d_values;
  Tensor d_scorer;
};

template <class Call>
constexpr bool is_recurrent_call =
    std::is_same_v<Call, Lstm> || std::is_same_v<Call, LstmGradient> ||
    std::is_same_v<Call, AdditiveAttention> || std::is_same_v<Call, AdditiveAttentionGradient>;

}  // namespace heddle
