/// The GEMM of a decoding step: a few rows times a weight matrix, which is too large for the caches.
///
/// Packing the weights would take as long as multiplying them. So this computes the transposed result: it
/// packs the few rows, and reads each strip of weights where it lies, while it prefetches the next. Every sum
/// has the terms and the order of BlockedGemm's, and so the same bits.

namespace heddle::HWY_NAMESPACE {

class ShortGemm {
 public:
  static constexpr int64_t most_rows = 64;

  /// The rows must stay in the second-level cache, and the weights be the larger operand.
  static bool suits(const Gemm& op) {
    return op.a.type == DType::fp32 && op.transpose_b && !op.accumulate && op.a.rows <= most_rows &&
           op.a.size() <= 1 << 17 && op.b.rows >= 4 * op.a.rows;
  }

  static int64_t floats_needed(const GemmShape& part) {
    return strip_floats + sums_floats +
           divide_up(part.depth, block_depth) * divide_up(part.rows, tile_width) *
               Panels::pitch_of(block_depth, tile_width);
  }

  ShortGemm(const Gemm& op, float* memory)
      : op_(op),
        step_(words_in_a_block<float>(op.a.cols)),
        panels_(divide_up(op.a.rows, tile_width)),
        strip_(memory),
        sums_(memory + strip_floats),
        packed_(memory + strip_floats + sums_floats) {}

  void run() const {
    const int64_t depth = op_.a.cols;
    for (int64_t k = 0; k < depth; k += step_)
      pack_rows<float, tile_width>(op_.a.slice_cols(block_at(k)), packed_at(k));
    for (int64_t first = 0; first < op_.b.rows; first += group) {
      const int64_t end = std::min(first + group, op_.b.rows);
      for (int64_t top = first; top < end; top += tile_height) {
        for (int64_t k = 0; k < depth; k += step_) multiply_strip(top, k, sums_ + (top - first) * sums_pitch);
      }
      write_transposed({first, end});
    }
  }

 private:
  /// Of the weights' rows: whole strips, and whole vectors of the result.
  static constexpr int64_t group = 4 * tile_height;
  static constexpr int64_t steps_at_once = 4;  ///< along the depth
  static constexpr int64_t sums_pitch = most_rows + skew;
  static constexpr int64_t sums_floats = group * sums_pitch;
  static constexpr int64_t strip_floats = tile_height * strip_pitch;
  static_assert(group % lanes == 0 && most_rows % tile_width == 0);

  Range block_at(int64_t k) const { return {k, std::min(op_.a.cols, k + step_)}; }

  Panels packed_at(int64_t k) const {
    return {packed_ + k / step_ * panels_ * Panels::pitch_of(step_, tile_width), block_at(k).size(),
            tile_width};
  }

  /// One block of a strip times all the panels, which each prefetch as much of the next strip.
  void multiply_strip(int64_t top, int64_t k, float* sums) const {
    Tensor strip = op_.b.slice_rows({top, std::min(top + tile_height, op_.b.rows)}).slice_cols(block_at(k));
    if (strip.rows < tile_height) {
      copy_rows<float, strip_pitch>(strip, strip_);
      strip = {reinterpret_cast<std::byte*>(strip_), DType::fp32, tile_height, strip.cols, strip_pitch};
    }
    const int64_t ahead_step = divide_up(steps_at_once * tile_height, panels_);
    const float* ahead = op_.b.row<float>(top + tile_height) + k * tile_height;
    for (int64_t left = 0; left < op_.a.rows; left += tile_width) {
      (op_.a.rows - left > lanes
           ? multiply_tile<2>
           : multiply_tile<1>)(strip, packed_at(k)[left / tile_width], sums + left, k > 0, ahead, ahead_step);
      ahead += strip.cols / steps_at_once * ahead_step;
    }
  }

  /// sums = strip · panel, or += with `accumulate`, for the first `vectors` of the panel's width.
  template <int64_t vectors>
  HWY_NOINLINE static void multiply_tile(const Tensor& strip, const float* panel, float* sums,
                                         bool accumulate, const float* ahead, int64_t ahead_step) {
    // An address may add a stride or twice that to a register, so three rows share one.
    const int64_t stride = strip.stride;
    const float* rows[tile_height / 3];
    Floats tile[tile_height][vectors];
    HWY_UNROLL(12)
    for (int64_t i = 0; i < tile_height; ++i) {
      rows[i / 3] = strip.row<float>(i - i % 3);
      HWY_UNROLL(2)
      for (Floats& sum : tile[i]) sum = all(0);
    }
    const auto take_steps = [&](int64_t count) HWY_ATTR __attribute__((always_inline)) {
      HWY_UNROLL(4)
      for (int64_t k = 0; k < count; ++k, panel += tile_width) {
        const Floats left = load(panel);
        const Floats right = load(panel + lanes);
        HWY_UNROLL(12)
        for (int64_t i = 0; i < tile_height; ++i) {
          const Floats weight = all(rows[i / 3][i % 3 * stride + k]);
          tile[i][0] = multiply_add<float>(weight, left, tile[i][0]);
          if constexpr (vectors == 2) tile[i][1] = multiply_add<float>(weight, right, tile[i][1]);
        }
      }
      HWY_UNROLL(4)
      for (const float*& row : rows) row += count;
    };
    int64_t depth = strip.cols;
    for (; depth >= steps_at_once; depth -= steps_at_once, ahead += ahead_step) {
      HWY_UNROLL(3)
      for (int64_t i = 0; i < steps_at_once * tile_height; i += 16) __builtin_prefetch(ahead + i, 0, 2);
      take_steps(steps_at_once);
    }
    for (; depth > 0; --depth) take_steps(1);
    HWY_UNROLL(24)
    for (int64_t i = 0; i < tile_height * vectors; ++i) {
      float* const to = sums + i / vectors * sums_pitch + i % vectors * lanes;
      const Floats sum = tile[i / vectors][i % vectors];
      store(accumulate ? hn::Add(sum, load(to)) : sum, to);
    }
  }

  void write_transposed(Range cols) const {
    const Epilogue to{op_.out, {}, op_.bias, op_.relu};
    for (int64_t top = 0; top < op_.out.rows; top += lanes) {
      for (int64_t left = 0; left < cols.size(); left += lanes) {
        Floats square[lanes];
        HWY_UNROLL(16)
        for (int64_t i = 0; i < lanes; ++i) square[i] = load(sums_ + (left + i) * sums_pitch + top);
        transpose(square);
        for (int64_t i = 0; i < std::min(lanes, op_.out.rows - top); ++i)
          finish<float>(to, top + i, cols.begin + left, square[i]);
      }
    }
  }

  Gemm op_;
  int64_t step_;    ///< the depth of a block
  int64_t panels_;  ///< in each block
  float* strip_;    ///< a copy of a last strip that lacks rows
  float* sums_;     ///< [a group of the result's columns, its rows]
  float* packed_;
};

}  // namespace heddle::HWY_NAMESPACE
