#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

struct Case {
  int64_t rows;
  int32_t vocabulary;
  int shares;
  int64_t row_multiple = 64;
};

constexpr Case cases[] = {{19, 311, 1}, {19, 311, 3},    {3, 5003, 2},  {30, 3, 3},   {800, 3, 1},
                          {3, 9001, 1}, {4, 2501, 1, 1}, {2, 50257, 1}, {2, 70001, 1}};

Matrix columns(const Matrix& matrix, Range range) {
  Matrix part(matrix.rows, range.size());
  for (int64_t r = 0; r < part.rows; ++r) {
    for (int64_t c = 0; c < part.cols; ++c) part(r, c) = matrix(r, range.begin + c);
  }
  return part;
}

constexpr float smoothing = 0.1F;
constexpr float weight = 0.5F;

Matrix softmax(Matrix logits) {
  for (int64_t r = 0; r < logits.rows; ++r) {
    double total = 0;
    for (int64_t id = 0; id < logits.cols; ++id) total += std::exp(logits(r, id));
    for (int64_t id = 0; id < logits.cols; ++id) logits(r, id) = std::exp(logits(r, id)) / total;
  }
  return logits;
}

double divergence(const Matrix& p, int64_t row, int64_t other) {
  double sum = 0;
  for (int64_t id = 0; id < p.cols; ++id) sum += p(row, id) * std::log(p(row, id) / p(other, id));
  return sum;
}

/// The losses and their gradient, by the definitions.
std::pair<Matrix, Matrix> expected_of(const Matrix& logits, std::span<const Token> tokens, double r_drop) {
  const Matrix p = softmax(logits);
  Matrix losses(p.rows, 2), gradient(p.rows, p.cols);
  for (int64_t r = 0; r < p.rows; ++r) {
    if (tokens[r].label == no_token) continue;
    const int64_t other = r_drop > 0 ? r ^ 1 : r;
    const double from_own = divergence(p, r, other);
    losses(r, 0) = r_drop / 4 * (from_own + divergence(p, other, r));
    losses(r, 1) = -std::log(p(r, tokens[r].label));
    for (int64_t id = 0; id < p.cols; ++id) {
      const double q = smoothing / static_cast<double>(p.cols) + (id == tokens[r].label ? 1 - smoothing : 0);
      const double d_from_own = p(r, id) * (std::log(p(r, id) / p(other, id)) - from_own);
      const double d_from_other = p(r, id) - p(other, id);
      losses(r, 0) -= q * std::log(p(r, id));
      gradient(r, id) = weight * (p(r, id) - q + r_drop / 2 * (d_from_own + d_from_other));
    }
  }
  return {losses, gradient};
}

TEST_P(KernelTest, TheSmoothedLossAndRDropsCoverTheWholeVocabularyOnceHoweverItIsSplit) {
  for (const float r_drop : {0.0F, 3.0F}) {
    for (const auto [usual_rows, vocabulary, shares, row_multiple] : cases) {
      SCOPED_TRACE(testing::Message() << vocabulary << " in " << shares << ", R-Drop " << r_drop);
      const int64_t rows = r_drop > 0 ? round_up(usual_rows, 2) : usual_rows;
      std::vector<Token> tokens = random_tokens(rows, vocabulary);
      tokens[1].label = no_token;
      for (int64_t r = 0; r_drop > 0 && r < rows; r += 2) tokens[r] = tokens[r + 1];
      const Matrix logits = random(rows, vocabulary, (r_drop > 0 ? 6.0 : 30.0) / shares);
      const auto [losses, gradient] = expected_of(logits, tokens, r_drop);

      const Tensor summaries = blank_fp32(shares * rows, sizeof(LogitSummary) / sizeof(float));
      std::vector<SummarizeLogits> parts;
      for (int share = 0; share < shares; ++share) {
        const Range ids = split(vocabulary, shares, share);
        parts.push_back({put(columns(logits, ids), round_up(ids.size(), row_multiple) - ids.size()), ids,
                         put(tokens), summaries.slice_rows(split(summaries.rows, shares, share)),
                         r_drop > 0});
        if (shares > 1) kernels().run(parts.back());
      }
      for (const SummarizeLogits& part : parts) {
        const CrossEntropy call{
            part,  shares > 1 ? summaries : Tensor(), vocabulary, smoothing, weight, blank_fp32(rows, 2),
            r_drop};
        kernels().run(call);
        EXPECT_TRUE(matches(call.losses, losses));
        EXPECT_TRUE(matches(part.logits, columns(gradient, part.ids)));
      }
    }
  }
}

TEST_P(KernelTest, TheTopLogitsComeBestFirstAndEqualOnesByTheirIds) {
  constexpr int64_t rows = 5;
  for (const auto& [width, count] :
       {std::pair(311, 1), {311, 20}, {5003, 17}, {3, 3}, {700, 300}, {70001, 9}}) {
    Matrix logits = random(rows, width, 3);
    for (double& logit : logits.values) logit = std::round(logit) - 20;
    const Range ids = Range{0, width}.shifted(100);
    const TopLogits call{put(logits, 5), ids, count, put(std::vector<Candidate>(rows * count))};
    kernels().run(call);
    const std::vector<Candidate> best = read(device(), call.best);
    for (int64_t r = 0; r < rows; ++r) {
      std::vector<std::pair<double, int64_t>> ranked(width);
      for (int64_t c = 0; c < width; ++c) ranked[c] = {-logits(r, c), ids.begin + c};
      std::ranges::sort(ranked);
      for (int64_t i = 0; i < count; ++i) {
        ASSERT_EQ(best[r * count + i].id, ranked[i].second) << width << ", rank " << i;
        ASSERT_EQ(best[r * count + i].logit, -ranked[i].first);
      }
    }
  }
}

TEST_P(KernelTest, ASampleIsTheHostsAmongTheAllowedTokens) {
  constexpr int64_t rows = 6;
  for (const int64_t width : {3, 1031}) {
    Matrix logits = random(rows + 1, width, 2);
    for (double& logit : logits.values) logit = std::round(logit);
    const Matrix p = softmax(logits);
    std::vector<uint8_t> kinds(width);
    for (int64_t id = 0; id < width; ++id) kinds[id] = id % 3;
    std::vector<Draw> draws(rows);
    for (int64_t r = 0; r < rows; ++r) draws[r] = {Random(r), static_cast<uint32_t>(1 + r % 3)};
    for (const Sampling sampling : {Sampling{},
                                    {.temperature = 3},
                                    {.top_k = 1},
                                    {.top_k = 7},
                                    {.top_k = 5000},
                                    {.top_p = 0.31},
                                    {.top_p = 1e-9},
                                    {.temperature = 0.7, .top_k = 50, .top_p = 0.83}}) {
      const Sample call{put_fp32(p),
                        put(kinds),
                        put(draws),
                        sampling,
                        blank_fp32(rows + 1, width),
                        put(std::vector<Sampled>(rows))};
      kernels().run(call);
      const std::vector<Sampled> found = read(device(), call.sampled);
      for (int64_t r = 0; r < rows; ++r) {
        std::vector<float> weights(width);
        for (int64_t id = 0; id < width; ++id)
          weights[id] = (draws[r].allowed & kinds[id]) != 0 ? static_cast<float>(p(r, id)) : 0;
        ASSERT_EQ(found[r].id, sample_index(weights, sampling, draws[r].random))
            << width << ", row " << r << ", top-k " << sampling.top_k << ", top-p " << sampling.top_p;
        EXPECT_EQ(found[r].probability, static_cast<float>(p(r, found[r].id)));
      }
    }
  }
}

}  // namespace
}  // namespace heddle
