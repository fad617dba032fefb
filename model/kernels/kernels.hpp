/// All the arithmetic that heddle asks of a device. Each struct is one kernel call: its arguments and its
/// formula.
///
/// Every tensor and span is in the device's memory. Activations and their gradients share one type, fp32 or
/// bf16, with the weight matrices. Vectors, and the gradients of all parameters, are fp32, as is every sum.
/// Any tensor may be a strided view and may have no rows. A `d_` parameter gradient is added to, not
/// replaced, and may be left out. The same call on the same hardware and threads gives the same bits.
#pragma once

#include <array>
#include <cmath>
#include <span>
#include <variant>

#include "model/kernels/device_traits.hpp"
#include "model/kernels/recurrent_kernels.hpp"
#include "model/kernels/sampling.hpp"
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

/// What the softmax needs to know of one rank's share of one token's logits.
struct LogitSummary {
  float max;
  float sum_exp;  ///< Σ exp(logit - max)
  float sum;
  float label;           ///< the label's logit, or 0 if it is not in this share
  float difference = 0;  ///< for R-Drop: Σ exp(logit - max) · (logit - that of the token's other copy)

  HEDDLE_PORTABLE float log_sum_exp() const { return max + logf(sum_exp); }
  HEDDLE_PORTABLE float nll() const { return log_sum_exp() - label; }
  HEDDLE_PORTABLE float mean_difference() const { return difference / sum_exp; }

  /// The summary of all of a token's logits, from those of `count` shares that lie `stride` apart.
  HEDDLE_PORTABLE static LogitSummary merge(const LogitSummary* shares, int64_t count, int64_t stride) {
    LogitSummary whole = shares[0];
    for (int64_t i = 1; i < count; ++i) {
      const LogitSummary share = shares[i * stride];
      const float most = fmaxf(whole.max, share.max);
      const float earlier = expf(whole.max - most);
      const float later = expf(share.max - most);
      whole = {most, whole.sum_exp * earlier + share.sum_exp * later, whole.sum + share.sum,
               whole.label + share.label, whole.difference * earlier + share.difference * later};
    }
    return whole;
  }
};

/// Summarises each row. It may overwrite the logits with whatever suits the same device's CrossEntropy.
struct SummarizeLogits {
  static constexpr const char* name = "SummarizeLogits";

  Tensor logits;
  Range ids;  ///< of its columns
  std::span<const Token> tokens;
  Tensor summaries;         ///< fp32, a dense row of LogitSummary per token
  bool two_copies = false;  ///< for R-Drop: rows 2i and 2i + 1 are one token under two dropout masks
};

/// With p the softmax over all shares and q the label smoothed over the vocabulary:
/// losses[i] = (-Σ q ln p, -ln p[label]) and, unless `weight` is 0, logits = weight · (p - q).
/// Both are zero for a token with no label.
///
/// With two copies, whose softmaxes are p and p′, each one's first loss gains r_drop / 4 · (KL(p ‖ p′) +
/// KL(p′ ‖ p)), and the logits become `weight` times the gradient of the sum of those losses.
struct CrossEntropy {
  static constexpr const char* name = "CrossEntropy";

  SummarizeLogits local;  ///< as it was run, or else to be run as a part of this call
  Tensor summaries;       ///< those of every rank, one rank after another; left out if `local` is yet to run
  int64_t vocabulary;
  float smoothing;
  float weight;
  Tensor losses;  ///< fp32, [rows, 2]
  float r_drop = 0;

  /// The same call for after `local` has run, where that has the whole vocabulary.
  CrossEntropy summarized() const {
    CrossEntropy later = *this;
    later.summaries = local.summaries;
    return later;
  }

  /// Of all of a token's logits.
  HEDDLE_PORTABLE LogitSummary summary_of(int64_t row) const {
    const int64_t rows = local.logits.rows;
    const auto* const first = reinterpret_cast<const LogitSummary*>(summaries.data);
    return LogitSummary::merge(first + row, summaries.rows / rows, rows);
  }

  /// What smoothing gives to each token of the vocabulary.
  HEDDLE_PORTABLE float even_mass() const { return smoothing / static_cast<float>(vocabulary); }

  /// -Σ q ln p, from the summary of all of a token's logits.
  HEDDLE_PORTABLE float smoothed_loss(const LogitSummary& whole) const {
    return (1 - smoothing) * whole.nll() + smoothing * whole.log_sum_exp() - even_mass() * whole.sum;
  }

  /// The first loss of one of two copies.
  HEDDLE_PORTABLE float r_drop_loss(const LogitSummary& own, const LogitSummary& other) const {
    return smoothed_loss(own) + r_drop / 4 * (own.mean_difference() + other.mean_difference());
  }
};

struct Candidate {
  float logit;
  int32_t id;
};

/// The `count` ≤ ids.size() largest logits of each row, best first; of equal ones, the lower id first.
struct TopLogits {
  static constexpr const char* name = "TopLogits";

  Tensor logits;
  Range ids;
  int64_t count;
  std::span<Candidate> best;  ///< [rows, count]
};

/// What one row's sample depends on, beside its probabilities.
struct Draw {
  Random random;
  uint32_t allowed;  ///< the tokens whose kind has one of these bits may be drawn, and there is such a token
};

struct Sampled {
  float probability;
  int32_t id;
};

/// For each draw, `sample_index` of its row's weights.
struct Sample {
  static constexpr const char* name = "Sample";

  Tensor probabilities;            ///< fp32, [rows, vocabulary]
  std::span<const uint8_t> kinds;  ///< of each token
  std::span<const Draw> draws;     ///< of the first rows
  Sampling sampling;
  Tensor weights;  ///< like the probabilities, and overwritten
  std::span<Sampled> sampled;

  HEDDLE_PORTABLE static float weight(const Draw& draw, uint8_t kind, float probability) {
    return (draw.allowed & kind) != 0 ? weight_of_allowed(probability) : 0;
  }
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

/// A range of the weights that this rank updates, short enough to be one thread's or one block's work.
struct ParamChunk {
  static constexpr int64_t longest = 16384;

  float* master;
  std::array<float*, 2> slots;  ///< the optimizer's state, in the order of Optimizer::slots
  float* gradient;
  BFloat16* rounded;  ///< the copy that GEMMs read, or null if they read the master
  float* ema;
  int32_t size;
  bool counted;  ///< false if another rank counts its own copy of these weights
  bool decays;
  float step_factor = 1;  ///< on Adam's and Sgd's `step_size`
  float epsilon_factor = 1;
};

/// sum[0] += Σ gradient², over the counted chunks.
struct SquaredNorm {
  static constexpr const char* name = "SquaredNorm";

  std::span<const ParamChunk> chunks;
  Tensor sum;
};

/// With g = gradient_scale · gradient and the slots m and v: m = β₁ m + (1 - β₁) g, v = β₂ v + (1 - β₂) g²,
/// and master -= step_size · m / (√v · second_correction + ε), which `rounded` then follows. A master that
/// decays is first multiplied by `shrink`.
struct Adam {
  static constexpr const char* name = "Adam";

  std::span<const ParamChunk> chunks;
  float gradient_scale;
  float beta1;
  float beta2;
  float epsilon;
  float step_size;          ///< learning rate / (1 - β₁ᵗ)
  float second_correction;  ///< 1 / √(1 - β₂ᵗ)
  float shrink = 1;         ///< 1 - learning rate · weight decay
};

/// With g = gradient_scale · gradient and the slot m: m = β m + (1 - β) g, and gradient = β m + (1 - β) g.
struct NesterovMomentum {
  static constexpr const char* name = "NesterovMomentum";

  std::span<const ParamChunk> chunks;
  float gradient_scale;
  float beta;
};

/// out = x / ‖x‖, by the Frobenius norm, for each of `count` matrices that are stacked by rows. x is fp32.
struct Normalize {
  static constexpr const char* name = "Normalize";

  Tensor x;
  int64_t count;
  Tensor out;

  /// Zeros stay zeros.
  HEDDLE_PORTABLE static float factor(float squared_norm) { return 1 / fmaxf(sqrtf(squared_norm), 1e-7F); }
};

/// master -= step_size · gradient, with `shrink` and `rounded` as in Adam.
struct Sgd {
  static constexpr const char* name = "Sgd";

  std::span<const ParamChunk> chunks;
  float step_size;
  float shrink = 1;
};

/// ema += step_size · (master - ema).
struct UpdateEma {
  static constexpr const char* name = "UpdateEma";

  std::span<const ParamChunk> chunks;
  float step_size;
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
