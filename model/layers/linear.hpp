/// y = x Wᵀ + b, with W shaped [out, in] and split over the tensor group one way or the other.
#pragma once

#include "model/core/layer_context.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

/// A dimension of a weight: its whole size, and this rank's part of it.
struct Features {
  int64_t all;
  Range own;
  bool overlaps = false;  ///< whether any two ranks' parts do
};

inline Features unsplit(int64_t size) { return {size, {0, size}}; }

Initializer glorot(int64_t outputs, int64_t inputs, double gain = 1);

/// Each rank computes some of the output features, from all of the input ones.
class ColumnParallelLinear {
 public:
  struct Part {
    std::string name;
    Features outputs;
    double gain = 1;  ///< on Glorot's initial weights
  };

  /// Several layers with the same input are computed as one, their outputs side by side.
  ColumnParallelLinear(Parameters& parameters, const std::vector<Part>& parts, int64_t inputs,
                       bool biased = true);

  /// The result is kept.
  Tensor forward(Tensor x, LayerContext& context, bool relu = false) const;

  /// The same after an all-gather of this rank's tokens, which it overlaps with. Returns x and y, of all
  /// tokens.
  std::pair<Tensor, Tensor> gather_and_forward(Tensor own, LayerContext& context, bool relu = false,
                                               const TensorParallel::Meanwhile& meanwhile = {}) const;

  /// Adds this rank's partial result to `d_x`. If an activation followed, `d_y` is its output's gradient, and
  /// is overwritten.
  void backward(Tensor x, Tensor d_y, Accumulator& d_x, LayerContext& context,
                Activation activation = Activation::none, Tensor y = {}) const;

 private:
  /// The parts that one GEMM computes: all of them, unless some are frozen or overlap. Every rank holds the
  /// whole of a part that overlaps, and computes its own rows.
  struct Stacked {
    const Parameter* weight;
    const Parameter* bias;
    Range rows;     ///< of the two parameters
    Range columns;  ///< of y
  };

  void multiply(Tensor x, Tensor y, bool relu, LayerContext& context) const;

  std::vector<Stacked> stacks_;
};

/// Each rank computes a partial sum of all the output features, from some of the input ones. The bias is left
/// to Residual, which adds it after the reduce-scatter.
class RowParallelLinear {
 public:
  RowParallelLinear(Parameters& parameters, const std::string& name, int64_t outputs, Features inputs,
                    double gain, bool biased);

  /// Without the bias, and reduce-scattered to this rank's tokens. The result is in scratch memory.
  Tensor forward_and_scatter(Tensor x, LayerContext& context) const;
  /// All-gathers `d_y` from this rank's tokens. Returns d_x, allocated with `memory.gradient`.
  Tensor gather_and_backward(Tensor x, Tensor d_y, LayerContext& context) const;

  /// This rank's.
  int64_t inputs() const { return weight_.value.cols; }
  const Parameter& bias() const { return bias_; }

 private:
  const Parameter& weight_;
  const Parameter& bias_;
};

/// Applies the activation to a ColumnParallelLinear's output, unless it is a ReLU, which that layer's GEMM
/// has applied. The result is kept.
Tensor activate(Activation activation, Tensor pre_activation, LayerContext& context);

/// For y = x Wᵀ, where W is these rows of the `weight`: d_W += d_yᵀ x, unless it is frozen.
void add_weight_gradient(const Parameter& weight, Range rows, Tensor x, Tensor d_y, LayerContext& context);

/// The backward of y = x Wᵀ: d_x = d_y W (+= with `accumulate`), and W's gradient.
/// W is as many rows of the `weight` as y has columns, from `first_row` on.
void linear_backward(const Parameter& weight, Tensor x, Tensor d_y, Tensor d_x, bool accumulate,
                     LayerContext& context, int64_t first_row = 0);

}  // namespace heddle
