/// All the arithmetic that heddle asks of a device. Each struct is one kernel call: its arguments and its
/// formula. Those for logits, optimizers and recurrent models have headers of their own.
///
/// Every tensor and span is in the device's memory. Activations and their gradients share one type, fp32 or
/// bf16, with the weight matrices. Vectors, and the gradients of all parameters, are fp32, as is every sum.
/// Any tensor may be a strided view and may have no rows. A `d_` parameter gradient is added to, not
/// replaced, and may be left out. The same call on the same hardware and threads gives the same bits.
#pragma once

#include <cmath>
#include <span>
#include <variant>

#include "model/kernels/device_traits.hpp"
#include "model/kernels/logit_kernels.hpp"
#include "model/kernels/optimizer_kernels.hpp"
#include "model/kernels/recurrent_kernels.hpp"
#include "model/kernels/tokens.hpp"
#include "parallel/core/tensor.hpp"

namespace heddle {

enum class Activation { none, relu, gelu, swish, gelu_tanh, tanh };

/// GELU by tanh is x σ(gelu_linear · x + gelu_cubic · x³).
constexpr float gelu_linear = 1.5957691216F;
constexpr float gelu_cubic = 0.044715F * gelu_linear;

/// out = relu(a b + bias) or, with `accumulate`, out += a b. At most one side is transposed.
struct Gemm {
  static constexpr const char* name = "Gemm";

  Tensor a;
  Tensor b;
  Tensor out;  ///< fp32 even from bf16 operands, if it is a weight's gradient
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;
  Tensor bias;  ///< optional
  bool relu = false;
};

/// out = scale · a b + addend_scale · addend, for each of `count` matrices. All four tensors are dense, of
/// one type, and stack their matrices by rows. At most one side is transposed.
struct BatchedGemm {
  static constexpr const char* name = "BatchedGemm";

  Tensor a;
  Tensor b;
  Tensor out;
  int64_t count = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  bool symmetric = false;  ///< a promise that each result is, so that only a part need be computed
  float scale = 1;
  Tensor addend;  ///< optional
  float addend_scale = 0;
};

/// Whether the rank that holds these rows of the embedding matrix embeds the token.
constexpr bool owns(Range ids, const Token& token) { return ids.contains(std::max(token.id, 0)); }

constexpr int64_t row_or_last(int64_t row, const Tensor& matrix) {
  return row < matrix.rows ? row : matrix.rows - 1;
}

/// out = dropout(scale · matrix[id] + positions[position] + types[type]) for the tokens whose id is in `ids`,
/// and 0 for the rest. `no_token` has a zero vector and goes with id 0. A position or a type past the last
/// row takes that row.
struct Embed {
  static constexpr const char* name = "Embed";

  std::span<const Token> tokens;
  Range ids;  ///< of the matrix's rows
  Tensor matrix;
  float scale;
  Tensor positions;  ///< fp32, optional
  Dropout dropout;
  Tensor out;
  Tensor types;  ///< fp32, optional
};

/// Embed's backward for its matrix, its positions or its types: d_matrix[row] += scale · dropout(d_out), for
/// the same tokens.
struct EmbedGradient {
  static constexpr const char* name = "EmbedGradient";

  enum class Key { id, position, type };

  std::span<const Token> tokens;
  Key key;                         ///< which field of a token picks the row
  std::span<const int32_t> order;  ///< all indices into `tokens`, sorted by that field and then by index
  Range ids;
  float scale;
  Dropout dropout;
  Tensor d_out;
  Tensor d_matrix;

  /// Negative if the token's id is not in the matrix.
  constexpr int64_t row_of(const Token& token) const {
    if (key == Key::id) return ids.contains(token.id) ? token.id - ids.begin : -1;
    return row_or_last(key == Key::position ? token.position : token.type, d_matrix);
  }
};

/// A layer norm's parameters, and what its forward leaves for its backward. Without a `shift` it is RMSNorm,
/// which takes the mean to be 0.
struct Normalization {
  Tensor gain;
  Tensor shift;
  Tensor input;    ///< AddNorm's `x` itself or, if it has a branch, where it writes the sum
  Tensor moments;  ///< fp32, [rows, 2]: the input's mean, and one over its standard deviation
  float epsilon = 1e-5F;
};

/// out = norm(x + dropout(branch + bias)). Without a `branch` there is no sum, and without a gain no norm.
struct AddNorm {
  static constexpr const char* name = "AddNorm";

  Tensor x;
  Tensor branch;
  Tensor bias;  ///< optional
  std::span<const Token> tokens;
  Dropout dropout;
  Normalization norm;
  Tensor out;
};

/// With g the gradient of AddNorm's sum: d_x = g (+= with `accumulate`) and d_branch = dropout(g).
/// `d_x` may be `d_out` itself. Without a `d_branch` there was no sum, and without a gain no norm.
struct AddNormGradient {
  static constexpr const char* name = "AddNormGradient";

  Tensor d_out;
  Normalization norm;
  Tensor d_gain;
  Tensor d_shift;
  std::span<const Token> tokens;
  Dropout dropout;
  Tensor d_branch;
  Tensor d_bias;
  Tensor d_x;
  bool accumulate = false;
};

/// Which keys each query sees.
struct AttentionMask {
  std::span<const Span> spans;  ///< every row of the queries is in exactly one; in training, of the keys too
  std::span<const int32_t> key_rows;  ///< if there are any, key j is in row key_rows[j]; forward only
  int32_t most_queries = 0;           ///< in any one span
  int32_t most_keys = 0;
  bool causal = false;  ///< query i of a span sees its keys up to i + (keys - queries)
  bool square = false;  ///< whether each span that has both has as many keys as queries

  /// Sets `square` and the two maxima, from a copy of the spans that the host can read.
  void measure(std::span<const Span> on_host) {
    most_queries = most_keys = 0;
    square = true;
    for (const Span& span : on_host) {
      square &= span.queries == span.keys || span.queries == 0 || span.keys == 0;
      most_queries = std::max(most_queries, span.queries);
      most_keys = std::max(most_keys, span.keys);
    }
  }
};

/// T5's bias on the scores, which depends on the head and on how far the key lies after the query. The last
/// query of a span lies at its last key.
struct RelativeBias {
  Tensor table;                      ///< fp32, dense, [buckets, all the model's heads]
  std::span<const int32_t> buckets;  ///< of the distances from -n to n; those beyond go with the ends

  constexpr int32_t bucket_of(int distance) const {
    const auto n = static_cast<int>(buckets.size() / 2);
    return buckets[n + (distance < -n ? -n : distance > n ? n : distance)];
  }
};

/// out = dropout(softmax(scale · q kᵀ + bias)) v, for each span and head. A query with no keys gives zeros.
/// Dropout on a probability uses random number `key · all_heads + head` of the query token's stream, where
/// `key` counts from the start of the span.
struct Attention {
  static constexpr const char* name = "Attention";

  Tensor queries;  ///< [rows, heads · d_k]
  Tensor keys;     ///< [key rows, key heads · d_k]
  Tensor values;   ///< [key rows, key heads · d_v]
  Range heads;     ///< among all the model's
  int64_t all_heads;
  AttentionMask mask;
  std::span<const Token> tokens;  ///< of the queries
  Dropout dropout;
  Tensor out;             ///< [rows, heads · d_v]
  Tensor softmax_stats;   ///< fp32, [rows, 2 · heads]: such as the log-sum-exp, kept for the backward
  int32_t group = 1;      ///< so many of the model's heads in a row share a key head
  float given_scale = 0;  ///< 0: 1 / √d_k
  RelativeBias bias;      ///< optional

  int64_t d_k() const { return queries.cols / heads.size(); }
  int64_t d_v() const { return out.cols / heads.size(); }
  float scale() const { return given_scale > 0 ? given_scale : 1 / std::sqrt(static_cast<float>(d_k())); }

  /// These two count from the call's first head and its first key head.
  constexpr int key_head_of(int head) const { return (head + static_cast<int>(heads.begin) % group) / group; }
  constexpr Range heads_sharing(int key_head) const {
    return intersect(
        Range{key_head, key_head + 1}.scaled(group).shifted(-(static_cast<int>(heads.begin) % group)),
        {0, heads.size()});
  }
};

/// Writes all of the three gradients. Keys that no query sees get zeros.
struct AttentionGradient {
  static constexpr const char* name = "AttentionGradient";

  Attention forward;
  Tensor d_out;
  Tensor d_queries;
  Tensor d_keys;
  Tensor d_values;
  Tensor d_bias;  ///< like the bias's table
};

/// RoPE, in place. In each head, features i and i + d_k / 2 are a point that turns by the angle of the
/// token's position. Turning back is its backward.
struct Rotate {
  static constexpr const char* name = "Rotate";

  Tensor x;  ///< [rows, any heads · d_k]
  std::span<const Token> tokens;
  Tensor angles;  ///< fp32, [positions, d_k]: the sines, and then the cosines
  bool back = false;
};

/// out = x Φ(x) for GELU, x σ(√(8 / π) (x + 0.044715 x³)) for GELU by tanh, x σ(x) for swish, or tanh(x). A
/// ReLU is part of its Gemm. The backward of them all is fused into ColumnSums.
struct Activate {
  static constexpr const char* name = "Activate";

  Activation activation;
  Tensor x;
  Tensor out;
};

/// out = a ⊙ b, element by element. `out` may be `a` itself.
struct Multiply {
  static constexpr const char* name = "Multiply";

  Tensor a;
  Tensor b;
  Tensor out;
};

/// out = scale · dropout(x), which is also its own backward. `out` may be `x` itself.
struct ApplyDropout {
  static constexpr const char* name = "ApplyDropout";

  Tensor x;
  std::span<const Token> tokens;
  Dropout dropout;
  Tensor out;
  int64_t first_feature = 0;  ///< of x's columns, among the whole layer's
  float scale = 1;
};

/// First x *= activation′(input), in place, unless there is no activation. Then sums[j] += Σᵢ x[i, j].
struct ColumnSums {
  static constexpr const char* name = "ColumnSums";

  Tensor x;
  Tensor sums;  ///< optional
  Activation activation = Activation::none;
  Tensor input;  ///< of the activation; for ReLU its output does as well
};

/// Between tensors of one shape, one in each type, rounding to the nearest.
struct Convert {
  static constexpr const char* name = "Convert";

  Tensor from;
  Tensor to;
};

/// to += from, between matrices of one shape and of either type.
struct Add {
  static constexpr const char* name = "Add";

  Tensor from;
  Tensor to;
};

/// to[i] = from[rows[i]], in one type.
struct GatherRows {
  static constexpr const char* name = "GatherRows";

  Tensor from;
  std::span<const int32_t> rows;
  Tensor to;
};

/// to[rows[i]] = from[i], in one type. No row is named twice, and `from` may have more rows than are named.
struct ScatterRows {
  static constexpr const char* name = "ScatterRows";

  Tensor from;
  std::span<const int32_t> rows;
  Tensor to;
};

using KernelCall = std::variant<Gemm, BatchedGemm, Embed, EmbedGradient, AddNorm, AddNormGradient, Attention,
                                AttentionGradient, Rotate, Activate, Multiply, ApplyDropout, ColumnSums,
                                SummarizeLogits, CrossEntropy, TopLogits, Sample, Convert, Add, GatherRows,
                                ScatterRows, SquaredNorm, Adam, NesterovMomentum, Normalize, Sgd, UpdateEma,
                                Lstm, LstmGradient, AdditiveAttention, AdditiveAttentionGradient>;

inline const char* name_of(const KernelCall& call) {
  return std::visit([](const auto& op) { return op.name; }, call);
}

/// Calls take effect in order, after the device's earlier copies, but may return before they have.
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual DeviceTraits traits() const = 0;
  virtual void run(const KernelCall& call) = 0;
};

}  // namespace heddle
