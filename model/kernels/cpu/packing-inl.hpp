/// Copies of a GEMM's operands, in the order in which the innermost loop reads them.
///
/// They are made of words of 32 bits. A word is an fp32 number or, where the CPU multiplies those, two bf16
/// numbers that follow each other along the depth, which is the dimension that the GEMM sums over.

namespace heddle::HWY_NAMESPACE {

template <class T>
constexpr int64_t numbers_in_a_word = 1;

#if HWY_TARGET == HWY_AVX3
template <>
constexpr int64_t numbers_in_a_word<NativeBFloat16> = 2;
#endif

template <class T>
HWY_INLINE int64_t words_for(int64_t depth) {
  return divide_up(depth, numbers_in_a_word<T>);
}

/// A vector of words, from word `first` on, of a row that runs along the depth.
template <class T>
HWY_INLINE Floats words_along(const Row<T>& row, int64_t first) {
  if constexpr (numbers_in_a_word<T> == 2) return row.raw(2 * first);
  return row[first];
}

constexpr int64_t block_depth = 256;  ///< in words

/// Rows that lie a power of two apart would fall into the same sets of the cache.
constexpr int64_t skew = 16;
constexpr int64_t strip_pitch = block_depth + skew;

/// The depth is divided evenly into blocks of so many words.
template <class T>
int64_t words_in_a_block(int64_t depth) {
  return divide_up(words_for<T>(depth), divide_up(words_for<T>(depth), block_depth));
}

/// Panels of [depth][width] words, `pitch` floats apart. What fills up the last one never reaches a result.
struct Panels {
  float* data;
  int64_t depth;
  int64_t pitch;

  /// A panel's last vector may reach past its width.
  static int64_t pitch_of(int64_t words_deep, int64_t width) {
    return round_up(words_deep * width, lanes) + lanes;
  }

  Panels(float* memory, int64_t words_deep, int64_t width)
      : data(memory), depth(words_deep), pitch(pitch_of(words_deep, width)) {}

  HWY_INLINE float* operator[](int64_t index) const { return data + index * pitch; }
};

/// From a matrix of [depth, any].
template <class T, int64_t width>
void pack_columns(const Tensor matrix, const Panels panels) {
  constexpr int64_t step = numbers_in_a_word<T>;
  constexpr int64_t rows_ahead = 8;
  // A row's last vector runs on into the next row, which is quicker than stopping short.
  const auto to_the_end = [&](int64_t k) HWY_ATTR {
    return Row<T>(matrix.row<T>(k),
                  k < matrix.rows ? (matrix.rows - 1 - k) * matrix.stride + matrix.cols : 0);
  };
  for (int64_t k = 0; k < matrix.rows; k += step) {
    const Row<T> first = to_the_end(k);
    const Row<T> second = to_the_end(k + 1);
    float* to = panels[0] + k / step * width;
    for (int64_t left = 0; left < matrix.cols; left += width, to += panels.pitch) {
      HWY_UNROLL(2)
      for (int64_t row = 0; row < step; ++row) prefetch(matrix.row<T>(k + row + rows_ahead) + left);
      HWY_UNROLL(3)
      for (int64_t i = 0; i < width; i += lanes) {
        Floats v = first[left + i];
        if constexpr (step == 2) {
          v = hn::Or(hn::BitCast(floats, hn::ShiftRight<16>(hn::BitCast(words, v))), second[left + i]);
        }
        store(v, to + i);
      }
    }
  }
}

/// From a matrix of [any, depth]. The width is a whole number of vectors.
template <class T, int64_t width>
void pack_rows(const Tensor matrix, const Panels panels) {
  const int64_t depth = panels.depth;
  for (int64_t top = 0; top < round_up(matrix.rows, width); top += lanes) {
    float* const to = panels[top / width] + top % width;
    for (int64_t k = 0; k < depth; k += lanes) {
      Floats square[lanes];
      HWY_UNROLL(16)
      for (int64_t i = 0; i < lanes; ++i) {
        prefetch(matrix.row<T>(top + i + lanes) + k * numbers_in_a_word<T>);
        square[i] = top + i < matrix.rows ? words_along(Row<T>(matrix, top + i), k) : all(0);
      }
      transpose(square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < lanes; ++i) {
        if (k + i < depth) store(square[i], to + (k + i) * width);
      }
    }
  }
}

/// From a matrix of [any, depth], to rows of words that lie `pitch` apart.
template <class T, int64_t pitch>
HWY_INLINE void copy_rows(const Tensor matrix, float* to) {
  const int64_t depth = words_for<T>(matrix.cols);
  for (int64_t r = 0; r < matrix.rows; ++r, to += pitch) {
    const Row<T> row(matrix, r);
    for (int64_t k = 0; k < depth; k += lanes) store(words_along(row, k), to + k);
  }
}

}  // namespace heddle::HWY_NAMESPACE
