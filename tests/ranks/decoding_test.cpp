/// Decoding on a model that lies on six ranks in any way, against the same model whole on each of them.
#include <sstream>

#include "model/backend/backend.hpp"
#include "model/inference/model.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

const Vocabulary& vocabulary() {
  static const Vocabulary learned = [] {
    std::istringstream text(mirrored_text(100, 1).first);
    return learn_vocabulary([&](std::string& line) { return !std::getline(text, line).fail(); }, 280, {});
  }();
  return learned;
}

struct Placement {
  std::string name;
  Layout layout;
  int chunks_per_rank = 1;
};

std::ostream& operator<<(std::ostream& stream, const Placement& placement) {
  return stream << placement.name;
}

/// Seven blocks with random weights.
class PlacedModel {
 public:
  explicit PlacedModel(const Placement& placement)
      : layout_(placement.layout),
        mesh_(world().everyone(), layout_, backend_.make_group),
        parameters_(layout_.tensor, mesh_.tensor->rank(), DType::fp32) {
    const ModelConfig config{vocabulary().size(), 2, 3, 16, 7, 4, 5, 23};
    const int chunks = layout_.pipeline * placement.chunks_per_rank;
    for (int chunk = mesh_.pipeline->rank(); chunk < chunks; chunk += layout_.pipeline) {
      chunks_.emplace_back(parameters_, config, split(block_count(config), chunks, chunk));
    }
    parameters_.allocate_values(*backend_.device);
    parameters_.load(*backend_.device, parameters_.initial_values(5));
  }

  Model model(int64_t batch_tokens = 2048) {
    const Engine engine{*backend_.device, *backend_.kernels, *mesh_.tensor, DType::fp32};
    return {{ModelView{world(), layout_, engine, *mesh_.pipeline, chunks_, vocabulary()}}, batch_tokens};
  }

  void fill_with_nan() const {
    parameters_.load(*backend_.device,
                     [](const TensorShard&, std::span<float> values) { std::ranges::fill(values, NAN); });
  }

 private:
  Layout layout_;
  Backend backend_ = open_backend(DeviceKind::cpu, world());
  DeviceMesh mesh_;
  Parameters parameters_;
  std::vector<ModelChunk> chunks_;
};

class SixRanks : public testing::TestWithParam<Placement> {
 protected:
  void expect_same_translations(const Words& some, const TranslateSettings& settings,
                                int64_t batch_tokens = 2048) {
    const std::vector<TranslatedLine> found = placed.model(batch_tokens).translate(some, settings);
    const std::vector<TranslatedLine> expected = whole.model(batch_tokens).translate(some, settings);
    ASSERT_EQ(found.size(), some.size());
    for (size_t i = 0; i < some.size(); ++i) {
      ASSERT_EQ(found[i].best.size(), expected[i].best.size());
      EXPECT_EQ(found[i].best.front().text, expected[i].best.front().text);
      for (size_t n = 0; n < found[i].best.size(); ++n) {
        EXPECT_NEAR(found[i].best[n].score, expected[i].best[n].score, 1e-4);
      }
    }
  }

  PlacedModel placed{GetParam()};
  PlacedModel whole{{"whole", {.data = 6}}};
  Words lines = lines_of(mirrored_text(7, 3).first);
};

TEST_P(SixRanks, TranslateAsTheWholeModelDoes) { expect_same_translations(lines, {.extra_length = 2}, 20); }

TEST_P(SixRanks, KeepABeamWiderThanAShardOfTheVocabularyForOneSentence) {
  expect_same_translations({"ba", ""}, {.search = {.beam = 150}, .extra_length = 1});
}

TEST_P(SixRanks, PenaliseRepeatsAsTheWholeModelDoes) {
  for (const SearchSettings& search :
       {SearchSettings{.beam = 3, .penalties = {1.5, 2}}, SearchSettings{.beam = 1, .penalties = {0.8, 2}},
        SearchSettings{.beam = 1, .sampling = Sampling{.top_k = 3}, .penalties = {1.5}}})
    expect_same_translations({"ba di", "ku"}, {.search = search, .extra_length = 3});
}

TEST_P(SixRanks, ScoreAsTheWholeModelDoes) {
  Sentences sentences;
  for (const std::string& line : lines) sentences.add(vocabulary().encode(line));
  const std::vector<double> found = placed.model(10).score(sentences, sentences);
  const std::vector<double> expected = whole.model(1000).score(sentences, sentences);
  EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(1e-4), expected));
  EXPECT_THAT(found, testing::Each(testing::Lt(-1)));
}

TEST_P(SixRanks, FailTogetherIfOneOfThemHasDiverged) {
  if (world().everyone().rank() == 5) placed.fill_with_nan();
  EXPECT_THAT([&] { placed.model().translate(lines, {.extra_length = 0}); },
              Refuses<SharedError>("not finite"));
}

INSTANTIATE_TEST_SUITE_P(
    Decoding, SixRanks,
    testing::Values(Placement{"data3_tensor2", {.data = 3, .tensor = 2}}, Placement{"tensor6", {.tensor = 6}},
                    Placement{"pipeline6", {.pipeline = 6}},
                    Placement{"pipeline3_twice_tensor2", {.pipeline = 3, .tensor = 2}, 2},
                    Placement{"data3_pipeline2_thrice", {.data = 3, .pipeline = 2}, 3}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace heddle
