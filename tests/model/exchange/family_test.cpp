#include "model/exchange/family.hpp"

#include <gmock/gmock.h>

#include "model/blocks/model_chunk.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr ModelConfig gpt{.encoder_layers = 0,
                          .decoder_layers = 11,
                          .d_model = 12,
                          .heads = 3,
                          .d_k = 4,
                          .d_v = 4,
                          .positions = Positions::learned,
                          .norm = NormPlace::pre,
                          .activation = Activation::gelu,
                          .kind = ModelKind::decoder};
constexpr ModelConfig bert{.decoder_layers = 0, .output_bias = true, .kind = ModelKind::encoder};

TEST(Family, IsTheOneThatCanExpressTheModel) {
  EXPECT_EQ(family_for({.activation = Activation::swish}).model_type, "marian");
  EXPECT_EQ(family_for(gpt).model_type, "gpt2");
  EXPECT_EQ(family_for(bert).model_type, "bert");
}

TEST(Family, RefusesByNameASettingThatItDoesNotList) {
  Family family = gpt2_family();
  EXPECT_THAT(unsupported_settings(family, gpt), IsEmpty());
  family.carries.erase("model.heads");
  family.carries.erase("model.activation gelu");
  EXPECT_THAT(unsupported_settings(family, gpt), ElementsAre("model.heads 3", "model.activation gelu"));
}

TEST(Family, TheRefusalIsThatOfTheFamilyWithTheSameStacks) {
  ModelConfig model = gpt;
  model.d_v = 5;
  model.norm = NormPlace::post;
  model.gated = model.output_bias = true;
  EXPECT_THAT(
      [&] { family_for(model); },
      Refuses<InputError>("a GPT-2 model has no way to express model.d-v 5 (it needs d-model / heads), "
                          "model.norm post, model.gated, model.output-bias"));
}

TEST(Family, RefusesHeadsThatDoNotAddUpToTheHiddenSize) {
  EXPECT_THAT([] { family_for({.d_model = 515}); },
              Refuses<InputError>("Marian", "model.d-k 64", "model.d-v 64"));
}

TEST(TensorRules, CoverEveryTensorOfAModelThatTheFamilyExpresses) {
  for (const ModelConfig& model : {ModelConfig{.output_bias = true}, gpt, bert}) {
    const Family family = family_for(model);
    for (const TensorShard& weight : weights_of(model)) EXPECT_NO_THROW(match(family.tensors, weight.name));
  }
}

TEST(TensorRules, FillInTheirNamesAndRefuseATensorWithoutARule) {
  const std::vector<TensorRule> rules = marian_family().tensors;
  EXPECT_EQ(match(rules, "decoder/10/cross_attention/key/bias").theirs,
            "model.decoder.layers.10.encoder_attn.k_proj.bias");
  EXPECT_THAT([&] { match(rules, "decoder/0/feed_forward/gate/weight"); },
              Refuses<Error>("feed_forward/gate"));
  EXPECT_THAT([&] { match(rules, "embedding/scale"); }, Refuses<Error>("embedding/scale"));
}

TEST(TensorRules, EachTransformHasItsInverse) {
  using enum Transform;
  const TensorShard matrix = whole("", {3, 3});
  const std::vector<float> ours{0, 1, 2, 3, 4, 5, 6, 7, 8};
  for (const auto& [transform, theirs] :
       std::map<Transform, std::vector<float>>{{none, ours},
                                               {transpose, {0, 3, 6, 1, 4, 7, 2, 5, 8}},
                                               {deinterleave_rows, {0, 1, 2, 6, 7, 8, 3, 4, 5}},
                                               {deinterleave_cols, {0, 2, 1, 3, 5, 4, 6, 8, 7}},
                                               {times_root_d_model, {0, 2, 4, 6, 8, 10, 12, 14, 16}},
                                               {over_root_d_model, {0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4}}}) {
    EXPECT_EQ(transformed(transform, Direction::to_theirs, matrix, ours, {.d_model = 4}), theirs);
    EXPECT_EQ(transformed(transform, Direction::to_ours, matrix, theirs, {.d_model = 4}), ours);
  }
}

}  // namespace
}  // namespace heddle
