#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

struct Case {
  int64_t rows;
  int32_t vocabulary;
  int shares;
  int64_t row_multiple = 64;
};

constexpr Case cases[] = {{19, 311, 1}, {19, 311, 3}, {3, 5003, 2},   {30, 3, 3},
                          {800, 3, 1},  {3, 9001, 1}, {4, 2501, 1, 1}};

Matrix columns(const Matrix& matrix, Range range) {
  Matrix part(matrix.rows, range.size());
  for (int64_t r = 0; r < part.rows; ++r) {
    for (int64_t c = 0; c < part.cols; ++c) part(r, c) = matrix(r, range.begin + c);
  }
  return part;
}

TEST_P(KernelTest, TheSmoothedLossCoversTheWholeVocabularyOnceHoweverItIsSplit) {
  constexpr float smoothing = 0.1F;
  constexpr float weight = 0.5F;
  for (const auto [rows, vocabulary, shares, row_multiple] : cases) {
    std::vector<Token> tokens = random_tokens(rows, vocabulary);
    tokens[1].label = no_token;
    const Matrix logits = random(rows, vocabulary, 30.0 / shares);
    Matrix losses(rows, 2), gradient(rows, vocabulary);
    for (int64_t r = 0; r < rows; ++r) {
      if (tokens[r].label == no_token) continue;
      double total = 0;
      for (int32_t id = 0; id < vocabulary; ++id) total += std::exp(logits(r, id));
      for (int32_t id = 0; id < vocabulary; ++id) {
        const double p = std::exp(logits(r, id)) / total;
        const double q = smoothing / vocabulary + (id == tokens[r].label ? 1 - smoothing : 0);
        losses(r, 0) -= q * std::log(p);
        losses(r, 1) -= id == tokens[r].label ? std::log(p) : 0;
        gradient(r, id) = weight * (p - q);
      }
    }

    const Tensor summaries = blank_fp32(shares * rows, 4);
    std::vector<SummarizeLogits> parts;
    for (int share = 0; share < shares; ++share) {
      const Range ids = split(vocabulary, shares, share);
      parts.push_back({put(columns(logits, ids), round_up(ids.size(), row_multiple) - ids.size()), ids,
                       put(tokens), summaries.slice_rows(split(summaries.rows, shares, share))});
      kernels().run(parts.back());
    }
    for (const SummarizeLogits& part : parts) {
      const CrossEntropy call{part, summaries, vocabulary, smoothing, weight, blank_fp32(rows, 2)};
      kernels().run(call);
      EXPECT_TRUE(matches(call.losses, losses)) << vocabulary << " in " << shares;
      EXPECT_TRUE(matches(part.logits, columns(gradient, part.ids))) << vocabulary << " in " << shares;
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

}  // namespace
}  // namespace heddle
