/// The innermost loops of a GEMM: a tile of sums in the registers, and what becomes of it.

namespace heddle::HWY_NAMESPACE {

/// A tile takes three quarters of the vector registers.
constexpr int64_t tile_height = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 12 : 6;
constexpr int64_t tile_width = 2 * lanes;

/// out = relu(sums + earlier + bias), where all but `out` may be left out.
struct Epilogue {
  Tensor out;
  Tensor earlier;
  Tensor bias;
  bool relu = false;
};

/// A NaN stays one, whatever its sign.
HWY_INLINE Floats relu_of(Floats v) { return hn::IfThenZeroElse(hn::Lt(v, all(0)), v); }

template <class T>
HWY_INLINE Floats get(const Tensor& matrix, int64_t row, int64_t col) {
  return matrix.type == DType::fp32 ? Row<float>(matrix, row)[col] : Row<T>(matrix, row)[col];
}

/// For one vector of sums, anywhere.
template <class T>
HWY_INLINE void finish(const Epilogue& to, int64_t row, int64_t col, Floats v) {
  if (to.earlier) v = hn::Add(v, get<T>(to.earlier, row, col));
  if (to.bias) v = hn::Add(v, Row<float>(to.bias)[col]);
  if (to.relu) v = relu_of(v);
  to.out.type == DType::fp32 ? Row<float>(to.out, row).set(col, v) : Row<T>(to.out, row).set(col, v);
}

template <class T>
HWY_INLINE Floats multiply_add(Floats a, Floats b, Floats sum) {
#if HWY_TARGET == HWY_AVX3
  return numbers_in_a_word<T> == 2 ? multiply_add_pairs(a, b, sum) : hn::MulAdd(a, b, sum);
#elif HWY_TARGET == HWY_AVX2
  // Left to choose the instruction's form, GCC moves the sums between registers and spills one.
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  return sum;
#else
  return hn::MulAdd(a, b, sum);
#endif
}

/// Sums in registers.
template <class T, int64_t height>
class Tile {
 public:
  // An implicit constructor would not be compiled for the target's instructions, which NEON's vectors need.
  HWY_INLINE Tile() {}  // NOLINT(modernize-use-equals-default)

  /// Word k of row i of `a` is at i · row_step + k · word_step.
  template <int64_t row_step, int64_t word_step>
  HWY_INLINE void multiply(const float* a, const float* b, int64_t depth, Prefetcher& prefetcher) {
    for_each([](Floats& sum, int64_t, int64_t) HWY_ATTR { sum = all(0); });
    const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
      const Floats left = load(b);
      const Floats right = load(b + lanes);
      HWY_UNROLL(12)
      for (int64_t i = 0; i < height; ++i) {
        const Floats factor = all(a[i * row_step]);
        sums_[i][0] = multiply_add<T>(factor, left, sums_[i][0]);
        sums_[i][1] = multiply_add<T>(factor, right, sums_[i][1]);
      }
      a += word_step;
      b += tile_width;
    };
    for (; depth >= 4; depth -= 4) {
      prefetcher.fetch();
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) step();
    }
    for (; depth > 0; --depth) step();
  }

  HWY_INLINE void finish_at(const Epilogue& to, int64_t top, int64_t left) {
    if (HWY_UNLIKELY(top + height > to.out.rows || left + tile_width > to.out.cols)) {
      float spilled[height * tile_width];
      put(spilled, tile_width);
      return finish_edge(to, top, left, spilled);
    }
    if (to.earlier && to.earlier.type == DType::fp32) {
      add(to.earlier.row<float>(top) + left, to.earlier.stride);
    } else if (to.earlier) {
      add(to.earlier.row<T>(top) + left, to.earlier.stride);
    }
    if (to.bias) add(to.bias.row<float>(left), 0);
    if (to.relu) for_each([](Floats& sum, int64_t, int64_t) HWY_ATTR { sum = relu_of(sum); });
    to.out.type == DType::fp32 ? put(to.out.row<float>(top) + left, to.out.stride)
                               : put(to.out.row<T>(top) + left, to.out.stride);
  }

 private:
  template <class Body>
  HWY_INLINE void for_each(Body body) {
    HWY_UNROLL(12)
    for (int64_t i = 0; i < height; ++i) {
      body(sums_[i][0], i, 0);
      body(sums_[i][1], i, lanes);
    }
  }

  template <class U>
  HWY_INLINE void add(const U* from, int64_t stride) {
    for_each([=](Floats& sum, int64_t i, int64_t j)
                 HWY_ATTR { sum = hn::Add(sum, load(from + i * stride + j)); });
  }

  template <class U>
  HWY_INLINE void put(U* to, int64_t stride) {
    for_each([=](Floats& sum, int64_t i, int64_t j) HWY_ATTR { store(sum, to + i * stride + j); });
  }

  HWY_NOINLINE static void finish_edge(const Epilogue& to, int64_t top, int64_t left, const float* sums) {
    for (int64_t i = 0; i < std::min(height, to.out.rows - top); ++i) {
      for (int64_t j = 0; j < std::min(tile_width, to.out.cols - left); j += lanes) {
        finish<T>(to, top + i, left + j, load(sums + i * tile_width + j));
      }
    }
  }

  Floats sums_[height][2];
};

/// One strip of `a` times all the panels of `b`.
template <class T, int64_t height, int64_t row_step, int64_t word_step>
HWY_NOINLINE HWY_FLATTEN void multiply_strip(const float* a, const Panels b, const Epilogue& to, int64_t top,
                                             Prefetcher prefetcher) {
  const Tensor& touched = to.earlier ? to.earlier : to.out;
  const int64_t bytes = size_of(touched.type);
  for (int64_t left = 0; left < to.out.cols; left += tile_width) {
    for (int64_t i = 0; i < height; ++i) {
      const std::byte* row = touched.data + ((top + i) * touched.stride + left) * bytes;
      prefetch(row);
      if (lanes * bytes >= 64) prefetch(row + 64);
    }
    Tile<T, height> tile;
    tile.template multiply<row_step, word_step>(a, b[left / tile_width], b.depth, prefetcher);
    tile.finish_at(to, top, left);
  }
}

/// The last strip takes a lower tile if it can.
template <class T, int64_t row_step, int64_t word_step>
HWY_INLINE auto strip_multiplier(int64_t rows) {
  constexpr int64_t third = tile_height / 3;
  return rows > 2 * third ? multiply_strip<T, tile_height, row_step, word_step>
         : rows > third   ? multiply_strip<T, 2 * third, row_step, word_step>
                          : multiply_strip<T, third, row_step, word_step>;
}

}  // namespace heddle::HWY_NAMESPACE
