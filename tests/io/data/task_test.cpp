/// BERT's masks and T5's spans: their rates, and that no piece is lost.
#include "io/data/task.hpp"

#include <numeric>
#include <set>

#include "io/data/batch_sampler.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using enum Task::Kind;

Vocabulary bytes_only(bool for_hiding) {
  bool given = false;
  return learn_vocabulary([&](std::string& line) { return line = "a", !std::exchange(given, true); }, 320, {},
                          for_hiding);
}

class Tasks : public testing::Test {
 protected:
  /// So many pieces, which all differ from their neighbours, and EOS.
  std::vector<int32_t> text_of(int64_t pieces) const {
    std::vector<int32_t> text;
    for (int32_t i = 0; i < pieces; ++i) text.push_back(50 + i % 200);
    text.push_back(vocabulary.eos());
    return text;
  }

  Task task(Task::Kind kind) const { return {kind, 0.15, vocabulary, "data"}; }
  bool is_sentinel(int32_t id) const { return vocabulary.piece(id).starts_with("<extra_id_"); }

  Vocabulary vocabulary = bytes_only(true);
};

TEST_F(Tasks, HideFifteenPerCentOfTheTokensAndShowEightyTenTen) {
  const Task masking = task(masked_tokens);
  const std::vector<int32_t> text = text_of(23);
  constexpr int turns = 20000;
  std::vector<double> hidden(text.size());
  double masks = 0;
  double same = 0;
  for (int turn = 0; turn < turns; ++turn) {
    const auto [source, target, shown] = masking.pose({{vocabulary.eos()}, text}, Random(turn));
    ASSERT_TRUE(source.empty());
    for (size_t i = 0; i < text.size(); ++i) {
      ASSERT_EQ(target.at(i) == no_label ? shown.at(i) : target[i], text[i]);
      if (target[i] == no_label) continue;
      ++hidden[i];
      masks += vocabulary.piece(shown[i]) == "<mask>" ? 1 : 0;
      same += shown[i] == text[i] ? 1 : 0;
      ASSERT_TRUE(vocabulary.is_text(shown[i]) || vocabulary.piece(shown[i]) == "<mask>");
    }
  }
  EXPECT_EQ(hidden.back(), 0);
  hidden.pop_back();
  EXPECT_THAT(hidden, testing::Each(testing::DoubleNear(0.15 * turns, 0.01 * turns)));
  const double all = std::reduce(hidden.begin(), hidden.end());
  EXPECT_NEAR(all / 23 / turns, 0.15, 0.001);
  EXPECT_NEAR(masks / all, 0.8, 0.006);
  EXPECT_NEAR(same / all, 0.1, 0.006);
}

TEST_F(Tasks, GiveSpansThatPutTheTextTogetherAgainAtAnyLength) {
  const Task corruption = task(spans);
  for (const int64_t pieces : {1, 2, 3, 7, 40, 200, 3000}) {
    for (int turn = 0; turn < 50; ++turn) {
      const auto [source, target, shown] = corruption.pose({{}, text_of(pieces)}, Random(turn));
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
      EXPECT_EQ(whole, text_of(pieces));
      EXPECT_THAT(std::vector(next, target.end()), testing::ElementsAre(vocabulary.eos()));
      EXPECT_EQ(std::ranges::adjacent_find(
                    source, [&](int32_t a, int32_t b) { return is_sentinel(a) && is_sentinel(b); }),
                source.end());
      // 30 of 200 pieces are in 10 spans, which is also as many as this vocabulary has sentinels.
      if (pieces >= 200) {
        EXPECT_EQ(number, 10);
        EXPECT_EQ(std::ssize(target), pieces * 15 / 100 + 10 + 1);
      }
    }
  }
}

TEST_F(Tasks, PutASpanAnywhereInAShortText) {
  const Task corruption = task(spans);
  std::set<int32_t> firsts;
  for (int turn = 0; turn < 200; ++turn)
    firsts.insert(corruption.pose({{}, text_of(6)}, Random(turn)).target[1]);
  EXPECT_EQ(firsts.size(), 6);
}

TEST_F(Tasks, AreDrawnAfreshInEachPassAndAlikeAfterAnyCursor) {
  Corpus stored;
  for (int64_t i = 0; i < 40; ++i) stored.add(text_of(0), text_of(30 + i));
  for (const Task::Kind kind : {masked_tokens, spans}) {
    DataSource supply = data_source_of(stored);
    supply.task = task(kind);
    BatchSampler batches({supply}, {}, 100, 1);
    std::set<std::vector<int32_t>> targets;
    int64_t drawn = 0;
    for (DataCursor cursor; cursor.epoch < 2;) {
      const GlobalBatch draw = batches.next();
      EXPECT_EQ(BatchSampler({supply}, cursor, 100, 1).next().ids->targets().tokens,
                draw.ids->targets().tokens);
      EXPECT_THAT(draw.ids->target_tokens(), testing::AllOf(testing::Gt(25), testing::Le(100)));
      for (const Pair& pair : draw.pairs) targets.emplace(pair.target.begin(), pair.target.end());
      drawn += std::ssize(draw.pairs);
      cursor = draw.next;
    }
    EXPECT_EQ(drawn, 80);
    EXPECT_GE(targets.size(), 78);
  }
}

TEST_F(Tasks, NeedTheirPiecesWhichNoTypedTextGives) {
  const Vocabulary plain = bytes_only(false);
  EXPECT_THAT([&] { return Task(masked_tokens, 0.15, plain, "data"); },
              Refuses<InputError>("data", "<mask>"));
  EXPECT_THAT([&] { return Task(spans, 0.15, plain, "data"); }, Refuses<InputError>("<extra_id_0>"));
  EXPECT_EQ(Task(next_token, 0.15, plain, "data").pose({{2}, {7, 2}}, Random(1)).target, std::vector({7, 2}));
  EXPECT_EQ(vocabulary.decode(vocabulary.encode("a <mask> <extra_id_0>")), "a <mask> <extra_id_0>");
}

}  // namespace
}  // namespace heddle
