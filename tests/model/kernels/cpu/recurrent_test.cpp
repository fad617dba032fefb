/// The kernels that only CPUs have. Their gradients are checked against finite differences of the formulas.
#include <numeric>

#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double dot(const Matrix& a, const Matrix& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

/// Sentences end to end. Each has `keys` more keys than queries.
std::vector<Span> spans_of(const std::vector<int>& lengths, int keys = 0) {
  std::vector<Span> spans;
  Span next{};
  for (const int length : lengths) {
    spans.push_back({next.first_query, length, next.first_key, length + keys});
    next = {next.first_query + length, 0, next.first_key + length + keys};
  }
  return spans;
}

/// Whether `gradient` gives the slope of `loss` at `x` in the direction of `noise`.
testing::AssertionResult is_slope(const Matrix& gradient, Matrix& x, const Matrix& noise, DType type,
                                  const std::function<double()>& loss) {
  constexpr double step = 1e-6;
  const Matrix original = x;
  const auto loss_at = [&](double distance) {
    for (size_t i = 0; i < x.values.size(); ++i)
      x.values[i] = original.values[i] + distance * noise.values[i];
    return loss();
  };
  const double slope = (loss_at(step) - loss_at(-step)) / (2 * step);
  x = original;
  const double error = std::abs(dot(gradient, noise) - slope) / std::sqrt(dot(gradient, gradient));
  if (error < (type == DType::fp32 ? 1e-4 : 5e-2)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the error is " << error << " of the gradient's norm";
}

struct LstmInputs {
  std::vector<Span> spans;
  bool reverse;
  Matrix weight, gates, hidden, cell;

  Matrix out() const {
    const int64_t n = weight.cols;
    Matrix result(gates.rows, n);
    for (int64_t s = 0; s < std::ssize(spans); ++s) {
      std::vector<double> h(n), c(n);
      for (int64_t u = 0; s < hidden.rows && u < n; ++u)
        std::tie(h[u], c[u]) = std::pair(hidden(s, u), cell(s, u));
      for (int step = 0; step < spans[s].queries; ++step) {
        const int64_t row = spans[s].first_query + (reverse ? spans[s].queries - 1 - step : step);
        for (int64_t u = 0; u < n; ++u) {
          const auto sum = [&](int64_t gate) {
            return std::inner_product(h.begin(), h.end(), &weight.values[(gate * n + u) * n],
                                      gates(row, gate * n + u));
          };
          c[u] = sigmoid(sum(1) + 1) * c[u] + sigmoid(sum(0)) * std::tanh(sum(2));
          result(row, u) = sigmoid(sum(3)) * std::tanh(c[u]);
        }
        std::copy_n(&result(row), n, h.begin());
      }
    }
    return result;
  }
};

TEST_P(KernelTest, LstmAndItsGradientFollowTheFormula) {
  std::vector<int> many(110, 1);
  many[3] = many[100] = 2;
  many.insert(many.end(), 100, 3);
  // More sentences than a group has, and more units than a block of the GEMM has in depth and in width.
  for (const auto& [units, lengths, reverse, with_initial] :
       {std::tuple(37, std::vector{3, 0, 9, 1, 4, 9}, true, 0),
        {1, {5, 2}, false, 2},
        {5, many, false, 205},
        {530, {2, 3}, true, 1}}) {
    SCOPED_TRACE(units);
    const int64_t rows = std::reduce(lengths.begin(), lengths.end());
    LstmInputs in{spans_of(lengths),
                  reverse,
                  random(int64_t{4} * units, units, 1 / std::sqrt(units)),
                  random(rows, int64_t{4} * units),
                  random(with_initial, units),
                  random(with_initial, units)};
    const Lstm call{put(in.spans),         reverse,
                    put(in.weight, 8),     put(in.gates, 8),
                    put(in.hidden, 16),    reverse ? put_fp32(in.cell) : put(in.cell),
                    blank(rows, units, 8), blank_fp32(rows, units),
                    blank(rows, units, 16)};
    kernels().run(call);
    EXPECT_TRUE(matches(call.out, in.out()));

    const Matrix d_out = random(rows, units);
    const LstmGradient gradient{call, put(d_out, 8), blank(with_initial, units, 8),
                                blank(with_initial, units)};
    kernels().run(gradient);
    const Tensor d_weight = put_fp32(Matrix(in.weight.rows, units));
    kernels().run(Gemm{.a = call.gates, .b = call.previous, .out = d_weight, .transpose_a = true});
    for (const auto& [d_x, x] : {std::pair(call.gates, &in.gates),
                                 {d_weight, &in.weight},
                                 {gradient.d_initial_hidden, &in.hidden},
                                 {gradient.d_initial_cell, &in.cell}}) {
      if (x->rows == 0) continue;
      EXPECT_TRUE(
          is_slope(get(d_x), *x, random(x->rows, x->cols), type(), [&] { return dot(in.out(), d_out); }))
          << x->rows << " x " << x->cols;
    }
  }
}

struct AdditiveInputs {
  std::vector<Span> spans;
  Matrix queries, keys, values, scorer;

  Matrix out() const {
    Matrix result(queries.rows, values.cols);
    for (const Span& span : spans) {
      for (int64_t i = span.first_query; i < span.first_query + span.queries; ++i) {
        std::vector<double> odds(span.keys);
        for (int64_t j = 0; j < span.keys; ++j) {
          for (int64_t k = 0; k < keys.cols; ++k)
            odds[j] += scorer(k) * std::tanh(queries(i, k) + keys(span.first_key + j, k));
          odds[j] = std::exp(odds[j]);
        }
        const double total = std::reduce(odds.begin(), odds.end());
        for (int64_t j = 0; j < span.keys; ++j) {
          for (int64_t k = 0; k < values.cols; ++k)
            result(i, k) += odds[j] / total * values(span.first_key + j, k);
        }
      }
    }
    return result;
  }
};

TEST_P(KernelTest, AdditiveAttentionAndItsGradientFollowTheFormula) {
  for (const auto& [width, value_width] : {std::pair(37, 21), {1, 64}}) {
    // The last two spans are as padding has them.
    std::vector<Span> spans = spans_of({3, 1, 19, 6}, 2);
    spans.insert(spans.end(), {{29, 2, 0, 0}, {0, 0, 37, 3}});
    AdditiveInputs in{spans, random(31, width), random(40, width), random(40, value_width),
                      random(width, 1, 0.5)};
    const AdditiveAttention call{put(in.queries, 8),       put(in.keys, 16), put(in.values, 8),
                                 put_fp32(in.scorer),      put(spans),       21,
                                 blank(31, value_width, 8)};
    kernels().run(call);
    EXPECT_TRUE(matches(call.out, in.out()));

    const Matrix d_out = random(31, value_width);
    const AdditiveAttentionGradient gradient{call,
                                             put(d_out, 8),
                                             blank(31, width, 8),
                                             blank(40, width),
                                             blank(40, value_width, 16),
                                             put_fp32(Matrix(width, 1))};
    kernels().run(gradient);
    for (const auto& [d_x, x] : {std::pair(gradient.d_queries, &in.queries),
                                 {gradient.d_keys, &in.keys},
                                 {gradient.d_values, &in.values},
                                 {gradient.d_scorer, &in.scorer}}) {
      EXPECT_TRUE(
          is_slope(get(d_x), *x, random(x->rows, x->cols), type(), [&] { return dot(in.out(), d_out); }))
          << x->rows << " x " << x->cols;
    }
  }
}

}  // namespace
}  // namespace heddle
