/// The kernel calls that update the weights, under the rules of kernels.hpp.
#pragma once

#include <array>
#include <cmath>
#include <span>

#include "parallel/core/portable.hpp"
#include "parallel/core/tensor.hpp"

namespace heddle {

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

}  // namespace heddle
