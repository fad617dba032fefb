/// BERT's masks and T5's spans: their rates, and that no token is lost.
#include "io/data/example_builder.hpp"

#include <numeric>
#include <set>

#include "io/data/batch_sampler.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using enum Objective;

Vocabulary bytes_only(bool for_masking) {
  bool given = false;
  return learn_vocabulary([&](std::string& line) { return line = "a", !std::exchange(given, true); }, 320, {},
                          for_masking);
}

class Examples : public testing::Test {
 protected:
  /// So many pieces, which all differ from their neighbours, and EOS.
  std::vector<int32_t> text_of(int64_t tokens) const {
    std::vector<int32_t> text;
    for (int32_t i = 0; i < tokens; ++i) text.push_back(50 + i % 200);
    text.push_back(vocabulary.eos());
    return text;
  }

  ExampleBuilder builder(Objective objective) const {
    return {objective, objective == span_corruption, 0.15, vocabulary, "data"};
  }
  bool is_sentinel(int32_t id) const { return vocabulary.piece(id).starts_with("<extra_id_"); }

  Vocabulary vocabulary = bytes_only(true);
};

TEST_F(Examples, MaskFifteenPerCentOfTheTokensByEightyTenTen) {
  const ExampleBuilder masking = builder(masked_tokens);
  const std::vector<int32_t> text = text_of(23);
  constexpr int turns = 20000;
  std::vector<double> masked(text.size());
  double masks = 0;
  double same = 0;
  for (int turn = 0; turn < turns; ++turn) {
    const auto [source, target, input, second_text] = masking.build({{vocabulary.eos()}, text}, Random(turn));
    ASSERT_TRUE(source.empty());
    for (size_t i = 0; i < text.size(); ++i) {
      ASSERT_EQ(target.at(i) == no_label ? input.at(i) : target[i], text[i]);
      if (target[i] == no_label) continue;
      ++masked[i];
      masks += vocabulary.piece(input[i]) == "<mask>" ? 1 : 0;
      same += input[i] == text[i] ? 1 : 0;
      ASSERT_TRUE(vocabulary.is_text(input[i]) || vocabulary.piece(input[i]) == "<mask>");
    }
  }
  EXPECT_EQ(masked.back(), 0);
  masked.pop_back();
  EXPECT_THAT(masked, testing::Each(testing::DoubleNear(0.15 * turns, 0.01 * turns)));
  const double all = std::reduce(masked.begin(), masked.end());
  EXPECT_NEAR(all / 23 / turns, 0.15, 0.001);
  EXPECT_NEAR(masks / all, 0.8, 0.006);
  EXPECT_NEAR(same / all, 0.1, 0.006);
}

TEST_F(Examples, GiveSpansThatPutTheTextTogetherAgainAtAnyLength) {
  const ExampleBuilder corruption = builder(span_corruption);
  for (const int64_t tokens : {1, 2, 3, 7, 40, 200, 3000}) {
    for (int turn = 0; turn < 50; ++turn) {
      const auto [source, target, input, second_text] = corruption.build({{}, text_of(tokens)}, Random(turn));
      std::vector<int32_t> whole;
      auto next = target.begin();
      size_t number = 0;
      for (const int32_t id : source) {
        if (!is_sentinel(id)) {
          whole.push_back(id);
          continue;
        }
        ASSERT_EQ(vocabulary.piece(id), sentinel_token(number++));
        ASSERT_EQ(*next++, id);
        ASSERT_TRUE(vocabulary.is_text(*next));
        while (vocabulary.is_text(*next)) whole.push_back(*next++);
      }
      EXPECT_EQ(whole, text_of(tokens));
      EXPECT_THAT(std::vector(next, target.end()), testing::ElementsAre(vocabulary.eos()));
      EXPECT_EQ(std::ranges::adjacent_find(
                    source, [&](int32_t a, int32_t b) { return is_sentinel(a) && is_sentinel(b); }),
                source.end());
      // 30 of 200 pieces are in 10 spans, which is also as many as this vocabulary has sentinels.
      if (tokens >= 200) {
        EXPECT_EQ(number, 10);
        EXPECT_EQ(std::ssize(target), tokens * 15 / 100 + 10 + 1);
      }
    }
  }
}

TEST_F(Examples, PutASpanAnywhereInAShortText) {
  const ExampleBuilder corruption = builder(span_corruption);
  std::set<int32_t> firsts;
  for (int turn = 0; turn < 200; ++turn)
    firsts.insert(corruption.build({{}, text_of(6)}, Random(turn)).target[1]);
  EXPECT_EQ(firsts.size(), 6);
}

TEST_F(Examples, OfTheNextTokenForAnEncoderDecoderSplitTheTextAnywhereInside) {
  const ExampleBuilder prefix_lm(next_token, true, 0.15, vocabulary, "data");
  std::set<size_t> prefixes;
  for (int i = 0; i < 100; ++i) {
    Example example = prefix_lm.build({{}, text_of(5)}, Random(i));
    EXPECT_EQ(example.source.back(), vocabulary.eos());
    example.source.pop_back();
    prefixes.insert(example.source.size());
    example.source.insert(example.source.end(), example.target.begin(), example.target.end());
    EXPECT_EQ(example.source, text_of(5));
  }
  EXPECT_THAT(prefixes, testing::ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(prefix_lm.build({{}, text_of(1)}, Random(1)).target, text_of(1));
}

TEST_F(Examples, OfMaskedTokensForAnEncoderDecoderRestoreWhatBertWouldRead) {
  const Example example =
      ExampleBuilder(masked_tokens, true, 0.15, vocabulary, "data").build({{}, text_of(60)}, Random(3));
  EXPECT_EQ(example.target, text_of(60));
  EXPECT_THAT(example.source, testing::Contains(vocabulary.find("<mask>").value()));
  EXPECT_EQ(example.source, builder(masked_tokens).build({{}, text_of(60)}, Random(3)).input);
}

TEST_F(Examples, AreDrawnAfreshInEachEpochAndAlikeAfterAnyCursor) {
  Corpus stored;
  for (int64_t i = 0; i < 40; ++i) stored.add(text_of(0), text_of(30 + i));
  for (const Objective objective : {masked_tokens, span_corruption}) {
    DataSource source = data_source_of(stored);
    source.builder = builder(objective);
    BatchSampler batches({source}, {}, 100, 1);
    std::set<std::vector<int32_t>> targets;
    int64_t drawn = 0;
    for (DataCursor cursor; cursor.epoch < 2;) {
      const GlobalBatch batch = batches.next();
      EXPECT_EQ(BatchSampler({source}, cursor, 100, 1).next().ids->targets().tokens,
                batch.ids->targets().tokens);
      EXPECT_THAT(batch.ids->target_tokens(), testing::AllOf(testing::Gt(25), testing::Le(100)));
      for (const Pair& pair : batch.pairs) targets.emplace(pair.target.begin(), pair.target.end());
      drawn += std::ssize(batch.pairs);
      cursor = batch.next;
    }
    EXPECT_EQ(drawn, 80);
    EXPECT_GE(targets.size(), 78);
  }
}

TEST_F(Examples, NeedSpecialTokensWhichNoTypedTextGives) {
  const Vocabulary plain = bytes_only(false);
  EXPECT_THAT([&] { return ExampleBuilder(masked_tokens, false, 0.15, plain, "data"); },
              Refuses<InputError>("data", "<mask>"));
  EXPECT_THAT([&] { return ExampleBuilder(span_corruption, true, 0.15, plain, "data"); },
              Refuses<InputError>("<extra_id_0>"));
  EXPECT_EQ(ExampleBuilder(next_token, false, 0.15, plain, "data").build({{2}, {7, 2}}, Random(1)).target,
            std::vector({7, 2}));
  EXPECT_EQ(vocabulary.decode(vocabulary.encode("a <mask> <extra_id_0>")), "a <mask> <extra_id_0>");
}

TEST_F(Examples, OfAPromptAndItsAnswerHaveLabelsOnlyOnTheAnswerAndItsEnd) {
  const int32_t eos = vocabulary.eos();
  const ExampleBuilder answers = ExampleBuilder::for_answers(vocabulary);
  const Example example = answers.build({{50, 51, eos}, {60, 61, eos}}, Random());
  EXPECT_THAT(example.source, testing::IsEmpty());
  EXPECT_THAT(example.input, testing::ElementsAre(start_of_input, 50, 51, 60, 61));
  EXPECT_THAT(example.target, testing::ElementsAre(no_label, no_label, 60, 61, eos));
  EXPECT_EQ(answers.longest({.longest_source = 3, .longest_target = 3, .longest_pair = 6}), 5);
}

TEST_F(Examples, OfAClassHaveOneLabelWhereTheKindOfModelIsRead) {
  using testing::ElementsAre;
  const int32_t eos = vocabulary.eos();
  const auto built = [&](bool has_encoder, bool has_decoder) {
    return ExampleBuilder::for_classes(has_encoder, has_decoder, vocabulary)
        .build({{7}, {50, eos, 60, eos}}, Random());
  };
  EXPECT_THAT(built(true, false).input, ElementsAre(50, eos, 60, eos));
  EXPECT_THAT(built(true, false).target, ElementsAre(7, no_label, no_label, no_label));
  EXPECT_EQ(built(true, false).second_text, 2);
  EXPECT_THAT(built(true, true).source, ElementsAre(50, eos, 60, eos));
  for (const bool has_encoder : {false, true}) {
    EXPECT_THAT(built(has_encoder, true).input, ElementsAre(start_of_input, 50, eos, 60));
    EXPECT_THAT(built(has_encoder, true).target, ElementsAre(no_label, no_label, no_label, 7));
  }
}

}  // namespace
}  // namespace heddle
