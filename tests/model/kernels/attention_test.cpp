#include <numeric>

#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

struct Case {
  std::vector<std::pair<int32_t, int32_t>> lengths;  ///< each span's queries and keys
  int64_t d_k;
  int64_t d_v;
  bool causal = false;
  bool drops = false;
  bool indexed = false;
  Range heads{1, 3};
  bool aligned = true;
  int32_t group = 1;
  float scale = 0;
  bool biased = false;

  int64_t key_head(int64_t head) const { return (heads.begin + head) / group - heads.begin / group; }
};

constexpr int64_t all_heads = 6;

/// Of the distances from -4 to 4.
const std::vector<int32_t> buckets{3, 2, 2, 1, 0, 4, 35, 6, 6};

/// Random inputs for a case, and the results that they should give.
class Example {
 public:
  Example(const Case& c, const std::function<Matrix(int64_t, int64_t)>& random) : case_(c) {
    for (const auto& [queries, keys] : c.lengths) {
      spans.push_back({query_count, queries, key_count, keys});
      query_count += queries;
      key_count += keys;
    }
    mask.measure(spans);
    mask.causal = c.causal;
    for (int32_t j = 0; c.indexed && j < key_count; ++j) key_rows.push_back(j * j % key_count);
    const int64_t heads = c.heads.size();
    q = random(query_count, heads * c.d_k);
    k = random(key_count, (c.key_head(heads - 1) + 1) * c.d_k);
    v = random(key_count, (c.key_head(heads - 1) + 1) * c.d_v);
    d_out = random(query_count, heads * c.d_v);
    if (c.biased) bias = random(bias.rows, all_heads);
    out = Matrix(query_count, d_out.cols);
    d_q = Matrix(query_count, q.cols);
    d_k = Matrix(key_count, k.cols);
    d_v = Matrix(key_count, v.cols);
  }

  /// `dropout(row, draw)` is what dropout multiplies a weight by.
  void compute(const std::function<double(int64_t, int64_t)>& dropout) {
    for (const Span& span : spans) {
      for (int64_t head = 0; head < case_.heads.size(); ++head) {
        for (int64_t i = 0; i < span.queries; ++i) compute_query(span, head, i, dropout);
      }
    }
  }

  std::vector<Span> spans;
  std::vector<int32_t> key_rows;
  AttentionMask mask;
  int32_t query_count = 0;
  int32_t key_count = 0;
  Matrix q{0, 0}, k{0, 0}, v{0, 0}, out{0, 0}, d_out{0, 0}, d_q{0, 0}, d_k{0, 0}, d_v{0, 0};
  Matrix bias{36, all_heads}, d_bias{36, all_heads};

 private:
  void compute_query(const Span& span, int64_t head, int64_t i,
                     const std::function<double(int64_t, int64_t)>& dropout) {
    const int64_t r = span.first_query + i;
    const int64_t seen = case_.causal && span.keys > 0 ? i + span.keys - span.queries + 1 : span.keys;
    const Range kc = Range{head, head + 1}.scaled(case_.d_k), vc = Range{head, head + 1}.scaled(case_.d_v);
    const auto row = [&](int64_t j) {
      return case_.indexed ? key_rows[span.first_key + j] : span.first_key + j;
    };
    const int64_t to_key = (case_.key_head(head) - head) * case_.d_k,
                  to_value = (case_.key_head(head) - head) * case_.d_v;
    const double scale = case_.scale > 0 ? case_.scale : 1 / std::sqrt(case_.d_k);
    const auto bucket = [&](int64_t j) {
      return buckets[4 + std::clamp<int64_t>(j - (i + span.keys - span.queries), -4, 4)];
    };

    std::vector<double> p(seen), d_p(seen);
    for (int64_t j = 0; j < seen; ++j) {
      p[j] = std::exp(scale * std::inner_product(&q(r, kc.begin), &q(r, kc.begin) + kc.size(),
                                                 &k(row(j), kc.begin + to_key), 0.0) +
                      bias(bucket(j), case_.heads.begin + head));
    }
    const double total = std::reduce(p.begin(), p.end());
    for (int64_t j = 0; j < seen; ++j) {
      p[j] /= total;
      const double kept = dropout(r, j * all_heads + case_.heads.begin + head);
      for (int64_t c = vc.begin; c < vc.end; ++c) {
        out(r, c) += kept * p[j] * v(row(j), c + to_value);
        d_v(row(j), c + to_value) += kept * p[j] * d_out(r, c);
        d_p[j] += kept * d_out(r, c) * v(row(j), c + to_value);
      }
    }
    const double along = std::inner_product(p.begin(), p.end(), d_p.begin(), 0.0);
    for (int64_t j = 0; j < seen; ++j) {
      d_bias(bucket(j), case_.heads.begin + head) += p[j] * (d_p[j] - along);
      for (int64_t c = kc.begin; c < kc.end; ++c) {
        d_q(r, c) += scale * p[j] * (d_p[j] - along) * k(row(j), c + to_key);
        d_k(row(j), c + to_key) += scale * p[j] * (d_p[j] - along) * q(r, c);
      }
    }
  }

  const Case& case_;
};

void check(KernelTest& test, const Case& c) {
  SCOPED_TRACE(testing::Message() << "d_k " << c.d_k << ", d_v " << c.d_v << (c.causal ? ", causal" : ""));
  Example e(c, [&](int64_t rows, int64_t cols) { return test.random(rows, cols); });
  const std::vector<Token> tokens = test.random_tokens(e.query_count, 5);
  const Dropout dropout = c.drops ? KernelTest::some_dropout() : Dropout{};
  e.compute([&](int64_t row, int64_t draw) { return KernelTest::mask(dropout, tokens[row], draw); });

  // In the model these are views into wider matrices.
  const int64_t margin = c.aligned ? c.d_k : 3;
  e.mask.spans = test.put(e.spans);
  e.mask.key_rows = test.put(e.key_rows);
  const Attention forward{test.put(e.q, margin),
                          test.put(e.k, margin),
                          test.put(e.v, margin),
                          c.heads,
                          all_heads,
                          e.mask,
                          test.put(tokens),
                          dropout,
                          test.blank(e.out.rows, e.out.cols),
                          test.blank_fp32(e.query_count, 2 * c.heads.size()),
                          c.group,
                          c.scale,
                          c.biased ? RelativeBias{test.put_fp32(e.bias), test.put(buckets)} : RelativeBias()};
  test.kernels().run(forward);
  EXPECT_TRUE(test.matches(forward.out, e.out));
  if (c.indexed) return;

  const AttentionGradient backward{forward,
                                   test.put(e.d_out),
                                   test.blank(e.q.rows, e.q.cols, margin),
                                   test.blank(e.k.rows, e.k.cols, margin),
                                   test.blank(e.v.rows, e.v.cols, margin),
                                   c.biased ? test.put_fp32(Matrix(e.bias.rows, all_heads)) : Tensor()};
  test.kernels().run(backward);
  EXPECT_TRUE(test.matches(backward.d_queries, e.d_q));
  EXPECT_TRUE(test.matches(backward.d_keys, e.d_k));
  EXPECT_TRUE(test.matches(backward.d_values, e.d_v));
  if (c.biased) {
    EXPECT_TRUE(test.matches(backward.d_bias, e.d_bias));
  }
}

constexpr std::pair<int64_t, int64_t> head_sizes[] = {{32, 32}, {64, 64}, {128, 128}, {7, 19}, {16, 64}};

TEST_P(KernelTest, SelfAttentionStaysWithinEachSentence) {
  for (const auto& [d_k, d_v] : head_sizes) {
    for (const bool causal : {false, true}) {
      check(*this, {{{1, 1}, {17, 17}, {5, 5}, {35, 35}, {3, 0}, {0, 3}}, d_k, d_v, causal});
    }
  }
}

TEST_P(KernelTest, CrossAttentionTakesAnyTwoLengths) {
  for (const auto& [d_k, d_v] : head_sizes) {
    check(*this, {{{1, 9}, {20, 1}, {16, 33}, {0, 0}, {34, 16}}, d_k, d_v});
  }
}

TEST_P(KernelTest, AttentionDropoutIsKeyedByTokenKeyAndHead) {
  for (const auto& [d_k, d_v] : head_sizes) check(*this, {{{6, 6}, {37, 37}}, d_k, d_v, true, true});
}

TEST_P(KernelTest, AttentionIsRightForSentencesOf300Tokens) {
  check(*this, {.lengths = {{300, 300}, {1, 1}},
                .d_k = 32,
                .d_v = 32,
                .causal = true,
                .drops = true,
                .heads = {4, 5}});
  check(*this, {.lengths = {{300, 2}, {3, 300}}, .d_k = 64, .d_v = 64, .heads = {0, 1}});
  check(*this, {.lengths = {{70, 300}}, .d_k = 5, .d_v = 3, .heads = {0, 1}});
}

TEST_P(KernelTest, AttentionFindsTheFewLongSentencesAmongManyShortOnes) {
  std::vector<std::pair<int32_t, int32_t>> lengths(35, {2, 2});
  lengths[3] = {64, 64};
  lengths[15] = {65, 65};
  lengths[34] = {67, 130};
  for (const int64_t size : {64, 128}) {
    check(*this, {.lengths = lengths,
                  .d_k = size,
                  .d_v = size,
                  .causal = size == 64,
                  .drops = true,
                  .heads = {1, size == 64 ? 3 : 2}});
  }
}

TEST_P(KernelTest, LongSpansTakeAllThatShortOnesDo) {
  check(*this, {.lengths = {{131, 131}, {4, 4}, {65, 202}},
                .d_k = 7,
                .d_v = 19,
                .causal = true,
                .drops = true,
                .heads = {2, 5},
                .aligned = false,
                .group = 3,
                .scale = 0.25,
                .biased = true});
  // The last bucket's gradient is what remains of 10,000 terms that cancel, which a result in bf16 blurs.
  check(*this, {.lengths = {{197, 101}},
                .d_k = 32,
                .d_v = 32,
                .heads = {0, 2},
                .group = 2,
                .biased = type() == DType::fp32});
}

TEST_P(KernelTest, OneHeadOfOneLongSpanIsSplitAmongThreadsAndBlocks) {
  check(*this, {.lengths = {{1201, 1201}}, .d_k = 4, .d_v = 2, .causal = true, .heads = {0, 1}});
}

/// On a GPU that has it, these go to cuDNN in bf16.
TEST_P(KernelTest, PackedSequencesOfHundredsOfTokensStayApart) {
  check(*this, {.lengths = {{270, 270}, {129, 129}, {9, 0}, {0, 9}},
                .d_k = 64,
                .d_v = 64,
                .causal = true,
                .heads = {2, 4},
                .group = 2});
  check(*this, {.lengths = {{200, 393}, {190, 3}, {10, 0}, {0, 4}},
                .d_k = 32,
                .d_v = 32,
                .heads = {0, 1},
                .scale = 0.25});
}

TEST_P(KernelTest, AttentionTakesHundredsOfSentences) {
  check(*this, {std::vector<std::pair<int32_t, int32_t>>(400, {1, 2}), 32, 32});
}

TEST_P(KernelTest, AttentionTakesRowsAtOddAddresses) {
  check(*this, {.lengths = {{5, 18}, {3, 2}}, .d_k = 64, .d_v = 64, .aligned = false});
}

TEST_P(KernelTest, AttentionTakesOneHeadOf512Features) {
  check(*this, {.lengths = {{9, 20}}, .d_k = 512, .d_v = 512, .heads = {0, 1}});
}

TEST_P(KernelTest, ADecodingStepFindsItsKeysThroughTheIndex) {
  for (const auto& [d_k, d_v] : head_sizes) {
    check(*this, {.lengths = {{1, 1}, {1, 12}, {1, 70}, {13, 0}},
                  .d_k = d_k,
                  .d_v = d_v,
                  .causal = true,
                  .indexed = true});
  }
}

TEST_P(KernelTest, ADecodingStepAddsTheRelativeBias) {
  check(*this, {.lengths = {{1, 3}, {1, 37}, {2, 0}},
                .d_k = 32,
                .d_v = 32,
                .causal = true,
                .indexed = true,
                .scale = 0.1F,
                .biased = true});
}

TEST_P(KernelTest, HeadsShareKeysEvenIfTheirGroupIsSplitOverRanks) {
  for (const auto& [d_k, d_v] : {std::pair(32, 32), {7, 19}}) {
    check(*this, {.lengths = {{17, 17}, {70, 70}, {3, 0}, {0, 3}},
                  .d_k = d_k,
                  .d_v = d_v,
                  .causal = true,
                  .drops = true,
                  .heads = {2, 6},
                  .group = 3});
    check(*this, {.lengths = {{1, 12}, {1, 70}},
                  .d_k = d_k,
                  .d_v = d_v,
                  .indexed = true,
                  .heads = {1, 4},
                  .group = 6});
  }
}

TEST_P(KernelTest, ARelativeBiasGoesByDistanceAndHead) {
  for (const auto& [d_k, d_v] : {std::pair(32, 32), {7, 19}}) {
    for (const bool causal : {false, true}) {
      check(*this, {.lengths = {{1, 1}, {19, 19}, {70, 70}, {2, 9}, {3, 0}, {0, 3}},
                    .d_k = d_k,
                    .d_v = d_v,
                    .causal = causal,
                    .drops = causal,
                    .heads = {1, 4},
                    .group = causal ? 2 : 1,
                    .scale = 0.25,
                    .biased = true});
    }
  }
}

TEST_P(KernelTest, AttentionOverNoRowsDoesNothing) { check(*this, {{{0, 0}}, 32, 32}); }

}  // namespace
}  // namespace heddle
