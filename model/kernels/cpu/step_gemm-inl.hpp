/// The GEMM of a recurrence's time step: scattered rows, times weights that are packed once for all steps.

namespace heddle::HWY_NAMESPACE {

/// One thread's. It multiplies by `weights` or, if they are `transposed`, by their transpose.
template <class T>
class StepGemm {
 public:
  static int64_t floats_needed(int64_t depth, int64_t cols) {
    return strip_floats + divide_up(words_for<T>(depth), block_depth) * block_floats(depth, cols);
  }

  StepGemm(const Tensor& weights, bool transposed, float* memory)
      : weights_(weights),
        transposed_(transposed),
        depth_(transposed ? weights.cols : weights.rows),
        cols_(transposed ? weights.rows : weights.cols),
        step_(words_in_a_block<T>(depth_) * numbers_in_a_word<T>),
        strip_(memory) {}

  void pack() const {
    for (int64_t k = 0; k < depth_; k += step_) {
      transposed_ ? pack_rows<T, tile_width>(weights_.slice_cols(block_at(k)), panels_at(k, 0))
                  : pack_columns<T, tile_width>(weights_.slice_rows(block_at(k)), panels_at(k, 0));
    }
  }

  /// Row i of `out`, which is fp32, is row rows[i] of `a` times the weights.
  void multiply(const Tensor& a, std::span<const int64_t> rows, const Tensor& out) const {
    for (int64_t left = 0; left < cols_; left += block_width) {
      const Tensor sums =
          out.slice_rows({0, std::ssize(rows)}).slice_cols({left, std::min(left + block_width, cols_)});
      for (int64_t k = 0; k < depth_; k += step_) {
        const Tensor block = a.slice_cols(block_at(k));
        for (int64_t top = 0; top < sums.rows; top += tile_height) {
          for (int64_t i = top; i < std::min(top + tile_height, sums.rows); ++i)
            copy_rows<T, strip_pitch>(block.slice_rows({rows[i], rows[i] + 1}),
                                      strip_ + (i - top) * strip_pitch);
          strip_multiplier<T, strip_pitch, 1>(sums.rows - top)(
              strip_, panels_at(k, left), {sums, k > 0 ? sums : Tensor()}, top, Prefetcher({}));
        }
      }
    }
  }

 private:
  static constexpr int64_t strip_floats = tile_height * strip_pitch;

  static int64_t block_floats(int64_t depth, int64_t cols) {
    return divide_up(cols, tile_width) * Panels::pitch_of(words_in_a_block<T>(depth), tile_width);
  }

  Range block_at(int64_t k) const { return {k, std::min(depth_, k + step_)}; }

  /// Of one block of the depth, from column `left` on.
  Panels panels_at(int64_t k, int64_t left) const {
    Panels panels(strip_ + strip_floats + k / step_ * block_floats(depth_, cols_),
                  words_for<T>(block_at(k).size()), tile_width);
    panels.data = panels[left / tile_width];
    return panels;
  }

  Tensor weights_;
  bool transposed_;
  int64_t depth_;
  int64_t cols_;
  int64_t step_;  ///< the depth of a block
  float* strip_;  ///< the packed weights follow it
};

}  // namespace heddle::HWY_NAMESPACE
