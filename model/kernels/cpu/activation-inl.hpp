/// Activations and gates, and the activations' backward fused with the gradient of the bias before them.

namespace heddle::HWY_NAMESPACE {

/// GELU and swish are x times the cumulative distribution function of some distribution.
struct Distribution {
  Floats density;
  Floats cdf;
};

/// By Abramowitz and Stegun's formula 26.2.17, which is within 7.5e-8.
HWY_INLINE Distribution gaussian(Floats x) {
  const Floats density = hn::Mul(all(0.3989422804F), exp_nonpositive(hn::Mul(all(-0.5F), hn::Mul(x, x))));
  const Floats t = hn::Div(all(1), hn::MulAdd(all(0.2316419F), hn::Abs(x), all(1)));
  Floats series = all(1.330274429F);
  for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F}) {
    series = hn::MulAdd(series, t, all(term));
  }
  const Floats tail = hn::Mul(density, hn::Mul(series, t));
  return {density, hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(1), tail))};
}

HWY_INLINE Distribution logistic(Floats x) {
  const Floats odds = exp_nonpositive(hn::Neg(hn::Abs(x)));
  const Floats rest = hn::Div(all(1), hn::Add(all(1), odds));
  const Floats tail = hn::Mul(odds, rest);
  return {hn::Mul(tail, rest), hn::IfThenElse(hn::Lt(x, all(0)), tail, rest)};
}

HWY_INLINE Distribution distribution_of(Activation activation, Floats x) {
  if (activation == Activation::gelu) return gaussian(x);
  if (activation == Activation::swish) return logistic(x);
  const Floats square = hn::Mul(x, x);
  const Distribution outer = logistic(hn::Mul(x, hn::MulAdd(square, all(gelu_cubic), all(gelu_linear))));
  return {hn::Mul(outer.density, hn::MulAdd(square, all(3 * gelu_cubic), all(gelu_linear))), outer.cdf};
}

/// tanh(x) = 2 σ(2x) - 1.
HWY_INLINE Floats activated(Activation activation, Floats x) {
  if (activation == Activation::tanh) return hn::MulSub(all(2), logistic(hn::Add(x, x)).cdf, all(1));
  return hn::Mul(x, distribution_of(activation, x).cdf);
}

/// The derivatives, from the functions' values.
HWY_INLINE Floats tanh_slope(Floats value) { return hn::NegMulAdd(value, value, all(1)); }
HWY_INLINE Floats logistic_slope(Floats value) { return hn::NegMulAdd(value, value, value); }

template <class T>
void activate(const Activate& op) {
  in_parallel(op.x.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> x(op.x, r);
      const Row<T> out(op.out, r);
      for (int64_t i = 0; i < op.x.cols; i += lanes) out.set(i, activated(op.activation, x[i]));
    }
  });
}

template <class T>
void multiply(const Multiply& op) {
  in_parallel(op.a.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> a(op.a, r);
      const Row<T> b(op.b, r);
      const Row<T> out(op.out, r);
      for (int64_t i = 0; i < op.a.cols; i += lanes) out.set(i, hn::Mul(a[i], b[i]));
    }
  });
}

template <class From, class To>
void add(const Add& op) {
  in_parallel(op.to.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<From> from(op.from, r);
      const Row<To> to(op.to, r);
      for (int64_t i = 0; i < op.to.cols; i += lanes) to.add(i, from[i]);
    }
  });
}

HWY_INLINE Floats through(Activation activation, Floats input, Floats gradient) {
  if (activation == Activation::relu) return hn::IfThenElseZero(hn::Gt(input, all(0)), gradient);
  if (activation == Activation::tanh)
    return hn::Mul(gradient, hn::Mul(all(4), logistic(hn::Add(input, input)).density));
  const Distribution at = distribution_of(activation, input);
  return hn::Mul(gradient, hn::MulAdd(input, at.density, at.cdf));
}

template <class T>
void column_sums(const ColumnSums& op, ThreadMemory& memory) {
  const Tensor sums = memory.zeroed_rows(op.x.cols);
  in_parallel(op.x.rows, [&](Range rows, int thread) HWY_ATTR {
    const int64_t width = op.x.cols;
    const Activation activation = op.activation;
    const Row<float> sum(sums, thread);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> x(op.x, r);
      if (activation != Activation::none) {
        const Row<T> input(op.input, r);
        for (int64_t i = 0; i < width; i += lanes) x.set(i, through(activation, input[i], x[i]));
      }
      if (!op.sums) continue;
      for (int64_t i = 0; i < width; i += lanes) sum.add(i, x[i]);
    }
  });
  add_rows(sums, op.sums);
}

}  // namespace heddle::HWY_NAMESPACE
