/// Rotary position embeddings.

namespace heddle::HWY_NAMESPACE {

template <class T>
void rotate(const Rotate& op) {
  const int64_t half = op.angles.cols / 2;
  in_parallel(op.x.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      float* const angles = op.angles.row<float>(row_or_last(op.tokens[r].position, op.angles));
      const Row<float> sines(angles, half);
      const Row<float> cosines(angles + half, half);
      for (int64_t head = 0; head < op.x.cols; head += 2 * half) {
        const Row<T> xs(op.x.row<T>(r) + head, half);
        const Row<T> ys(op.x.row<T>(r) + head + half, half);
        for (int64_t i = 0; i < half; i += lanes) {
          const Floats sine = op.back ? hn::Neg(sines[i]) : sines[i];
          const Floats x = xs[i];
          const Floats y = ys[i];
          xs.set(i, hn::NegMulAdd(y, sine, hn::Mul(x, cosines[i])));
          ys.set(i, hn::MulAdd(x, sine, hn::Mul(y, cosines[i])));
        }
      }
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
