/// Bias, dropout, residual sum and layer norm in one pass over each row, and their backward in another.

namespace heddle::HWY_NAMESPACE {

/// Writes x + dropout(branch + bias) to `sum`, and returns its mean.
template <class T>
HWY_INLINE float add_branch(const AddNorm& op, int64_t r, const Row<float>& sum) {
  const int64_t width = op.x.cols;
  const Row<T> x(op.x, r);
  Floats total = all(0);
  if (op.branch) {
    const Row<T> branch(op.branch, r);
    const Row<float> bias(op.bias);
    const Mask dropout = Mask::along_features(op.dropout, op.tokens, r);
    for (int64_t i = 0; i < width; i += lanes) {
      const Floats v = hn::Add(x[i], dropout(i, op.bias ? hn::Add(branch[i], bias[i]) : branch[i]));
      sum.set(i, v);
      total = hn::Add(total, v);
    }
  } else {
    x.copy_to(sum);
    for (int64_t i = 0; i < width; i += lanes) total = hn::Add(total, x[i]);
  }
  return sum_of(total) / static_cast<float>(width);
}

template <class T>
HWY_INLINE void normalize(const AddNorm& op, int64_t r, const Row<float>& sum, float mean) {
  const int64_t width = op.x.cols;
  Floats squares = all(0);
  for (int64_t i = 0; i < width; i += lanes) {
    const Floats centered = sum.trim(i, hn::Sub(sum[i], all(mean)));
    squares = hn::MulAdd(centered, centered, squares);
  }
  const float inverse_std = 1 / std::sqrt(sum_of(squares) / static_cast<float>(width) + op.norm.epsilon);
  op.norm.moments.row<float>(r)[0] = mean;
  op.norm.moments.row<float>(r)[1] = inverse_std;
  if (op.branch) sum.copy_to(Row<T>(op.norm.input, r));

  const Row<float> gain(op.norm.gain);
  const Row<float> shift(op.norm.shift);
  const Row<T> out(op.out, r);
  for (int64_t i = 0; i < width; i += lanes) {
    const Floats v = hn::Mul(hn::Sub(sum[i], all(mean)), all(inverse_std));
    out.set(i, hn::MulAdd(v, gain[i], op.norm.shift ? shift[i] : all(0)));
  }
}

template <class T>
void add_norm(const AddNorm& op, ThreadMemory& memory) {
  const Tensor sums = memory.rows(op.x.cols);
  in_parallel(op.x.rows, [&](Range rows, int thread) HWY_ATTR {
    const Row<float> sum(sums, thread);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      prefetch_rows({&op.x, &op.branch, &op.norm.input, &op.out}, {r + 2, r + 3});
      const float mean = add_branch<T>(op, r, sum);
      if (op.norm.gain) {
        normalize<T>(op, r, sum, op.norm.shift ? mean : 0);
      } else {
        sum.copy_to(Row<T>(op.out, r));
      }
    }
  });
}

/// With h = gain · d_out and n the normalized input: g = inverse_std · (h - mean(h) - n · mean(h · n)).
/// RMSNorm lacks the term mean(h).
template <class T>
HWY_INLINE void norm_gradient(const AddNormGradient& op, int64_t r, const Row<float>& g,
                              const Row<float>& d_gain, const Row<float>& d_shift) {
  const int64_t width = op.d_out.cols;
  const Row<T> d_out(op.d_out, r);
  const Row<T> input(op.norm.input, r);
  const Floats input_mean = all(op.norm.moments.row<float>(r)[0]);
  const Floats inverse_std = all(op.norm.moments.row<float>(r)[1]);
  const auto normalized = [&](int64_t i)
                              HWY_ATTR { return hn::Mul(hn::Sub(input[i], input_mean), inverse_std); };
  const Row<float> gain(op.norm.gain);
  Floats total = all(0);
  Floats along = all(0);
  for (int64_t i = 0; i < width; i += lanes) {
    const Floats d = d_out[i];
    const Floats n = normalized(i);
    const Floats h = hn::Mul(d, gain[i]);
    g.set(i, h);
    total = hn::Add(total, h);
    along = hn::MulAdd(h, n, along);
    d_gain.set(i, hn::MulAdd(d, n, d_gain[i]));
    d_shift.add(i, d);
  }
  const Floats mean = all(op.norm.shift ? sum_of(total) / static_cast<float>(width) : 0);
  const Floats mean_along = all(sum_of(along) / static_cast<float>(width));
  for (int64_t i = 0; i < width; i += lanes) {
    g.set(i, hn::Mul(inverse_std, hn::NegMulAdd(normalized(i), mean_along, hn::Sub(g[i], mean))));
  }
}

template <class T>
void add_norm_gradient(const AddNormGradient& op, ThreadMemory& memory) {
  const int64_t width = op.d_out.cols;
  const int64_t pitch = round_up(width, lanes);
  const Tensor own = memory.zeroed_rows(4 * pitch);
  const auto part = [&](int64_t index) { return own.slice_cols({index * pitch, index * pitch + width}); };
  const Tensor gradients = part(0);
  const Tensor d_gains = part(1);
  const Tensor d_shifts = part(2);
  const Tensor d_biases = part(3);

  in_parallel(op.d_out.rows, [&](Range rows, int thread) HWY_ATTR {
    const Row<float> g(gradients, thread);
    const Row<float> d_bias(d_biases, thread);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      prefetch_rows({&op.d_out, &op.norm.input, &op.d_branch}, {r + 2, r + 3});
      if (op.norm.gain) {
        norm_gradient<T>(op, r, g, {d_gains, thread}, {d_shifts, thread});
      } else {
        Row<T>(op.d_out, r).copy_to(g);
      }
      const Row<T> d_x(op.d_x, r);
      for (int64_t i = 0; i < width; i += lanes) d_x.set(i, op.accumulate ? hn::Add(d_x[i], g[i]) : g[i]);
      if (!op.d_branch) continue;
      const Row<T> d_branch(op.d_branch, r);
      const Mask dropout = Mask::along_features(op.dropout, op.tokens, r);
      for (int64_t i = 0; i < width; i += lanes) {
        const Floats d = dropout(i, g[i]);
        d_branch.set(i, d);
        d_bias.add(i, d);
      }
    }
  });

  if (op.d_branch) add_rows(d_biases, op.d_bias);
  if (op.norm.gain) {
    add_rows(d_gains, op.d_gain);
    add_rows(d_shifts, op.d_shift);
  }
}

}  // namespace heddle::HWY_NAMESPACE
