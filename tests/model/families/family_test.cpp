#include "model/families/family.hpp"

#include <gmock/gmock.h>

#include "model/blocks/model_chunk.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using nlohmann::json;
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
                          .kind = ModelKind::decoder,
                          .embedding_scale = 1,
                          .start_token = 2};

std::vector<float> all_of(const LazyTensor& tensor) { return tensor.read(tensor.rows(), tensor.cols()); }

TEST(Family, ExpressesItsOwnDefaultsAndReadsBackWhatItWrites) {
  for (const Family& family : all_families()) {
    const ModelConfig model = family.read_config({{"decoder_start_token_id", 2}});
    EXPECT_THAT(family.unsupported_settings(model), IsEmpty()) << family.name;
    json config;
    family.write_config(model, config);
    EXPECT_EQ(to_json_text(family.read_config(config)), to_json_text(model)) << family.name;
  }
}

TEST(Family, NamesEachSettingThatItCannotExpress) {
  EXPECT_THAT(gpt2_family().unsupported_settings(gpt), IsEmpty());
  ModelConfig model = gpt;
  model.d_v = 5;
  model.norm = NormPlace::post;
  model.gated = model.output_bias = true;
  EXPECT_THAT(
      gpt2_family().unsupported_settings(model),
      ElementsAre("model.d-v 5 (it needs d-k)", "model.norm post", "model.gated", "model.output-bias"));
  EXPECT_THAT(bert_family().unsupported_settings(gpt), ElementsAre("model.kind decoder"));
}

TEST(Family, RefusesHeadsThatDoNotAddUpToTheHiddenSize) {
  EXPECT_THAT(marian_family().unsupported_settings({.start_token = 0}), IsEmpty());
  EXPECT_THAT(
      marian_family().unsupported_settings({.d_model = 515, .start_token = 0}),
      ElementsAre("model.d-k 64 (it needs d-model / heads)", "model.d-v 64 (it needs d-model / heads)"));
}

TEST(Family, RefusesByItsKeyAValueThatHeddleCannotExpress) {
  for (const auto& [family, key, value] : std::vector<std::tuple<Family, std::string, json>>{
           {bert_family(), "position_embedding_type", "relative_key"},
           {bert_family(), "is_decoder", true},
           {bert_family(), "hidden_act", "mish"},
           {bert_family(), "hidden_size", "768"},
           {bert_family(), "num_attention_heads", 0},
           {roberta_family(), "hidden_act", "relu"},
           {gpt2_family(), "scale_attn_by_inverse_layer_idx", true},
           {gpt2_family(), "n_layer", 1.5},
           {llama_family(), "rope_scaling", {{"rope_type", "yarn"}}},
           {llama_family(), "rope_parameters", {{"type", "linear"}}},
           {llama_family(), "mlp_bias", true},
           {llama_family(), "partial_rotary_factor", 0.5},
           {t5_family(), "feed_forward_proj", "gated-tanh"},
           {bart_family(), "decoder_attention_heads", 8},
           {m2m100_family(), "pad_token_id", 0},
           {marian_family(), "tie_word_embeddings", false}}) {
    const auto read = std::bind_front(&Family::read_config, family, json{{key, value}});
    EXPECT_THAT(read, Refuses<InputError>(key));
  }
}

TEST(TensorRules, GiveEachTensorOfEachHeadItsOwnPlace) {
  for (const Family& family : all_families()) {
    ModelConfig model = family.read_config(json::object());
    model.tied_output = false;
    model.output_bias = family.has_output_bias();
    std::vector<ModelConfig> models{model};
    model.head = HeadKind::classifier;
    model.labels = {"a", "b"};
    if (!family.classifier_class.empty()) models.push_back(model);
    for (const ModelConfig& one : models) {
      LazyTensors ours;
      for (const TensorShard& weight : weights_of(one)) ours[weight.name] = filled(weight.shape, 0);
      // GPT-2 has one weight and one bias for a layer's queries, keys and values.
      const int64_t joined = family.model_type == "gpt2" ? 4 * one.decoder_layers : 0;
      EXPECT_EQ(std::ssize(to_theirs(family.tensors, one, ours)), std::ssize(ours) - joined) << family.name;
    }
  }
}

TEST(TensorRules, FillInTheirNamesAndRefuseATensorWithoutARule) {
  const std::vector<TensorRule> rules = marian_family().tensors;
  EXPECT_EQ(their_name(rules, {}, "decoder/10/cross_attention/key/bias"),
            "decoder.layers.10.encoder_attn.k_proj.bias");
  const auto convert = [&](const char* name) { to_theirs(rules, {}, {{name, filled({1}, 0)}}); };
  EXPECT_THAT([&] { convert("decoder/0/feed_forward/gate/weight"); }, Refuses<Error>("feed_forward/gate"));
  EXPECT_THAT([&] { convert("embedding/scale"); }, Refuses<Error>("embedding/scale"));
}

/// Every rectangle of the tensor, against the same one of these values.
void expect_values(const LazyTensor& tensor, const std::vector<float>& values) {
  const LazyTensor expected = holding(tensor.shape, values);
  const auto parts_of = [](Range all) {
    std::vector<Range> parts;
    for (int64_t begin = 0; begin < all.end; ++begin) {
      for (int64_t end = begin + 1; end <= all.end; ++end) parts.push_back({begin, end});
    }
    return parts;
  };
  EXPECT_EQ(all_of(tensor), values);
  for (const Range rows : parts_of(tensor.rows())) {
    for (const Range cols : parts_of(tensor.cols()))
      EXPECT_EQ(tensor.read(rows, cols), expected.read(rows, cols));
  }
}

TEST(TensorRules, EachTransformHasItsInverseOnEveryRectangle) {
  using enum Transform;
  const std::vector<float> first{0, 1, 2, 3, 4, 5};
  const std::vector<float> second{6, 7, 8};
  const LazyTensors ours{{"b", holding({2, 3}, first)}, {"a", holding({1, 3}, second)}};
  const std::array wanted{whole("a", {1, 3}), whole("b", {2, 3})};
  for (const auto& [transform, values] :
       std::map<Transform, std::vector<float>>{{none, {0, 1, 2, 3, 4, 5, 6, 7, 8}},
                                               {transpose, {0, 3, 6, 1, 4, 7, 2, 5, 8}},
                                               {deinterleave_rows, {0, 1, 2, 6, 7, 8, 3, 4, 5}},
                                               {deinterleave_cols, {0, 2, 1, 3, 5, 4, 6, 8, 7}}}) {
    const std::vector<TensorRule> rules{{"b", "both", transform}, {"a", "both", transform}};
    const LazyTensors theirs = to_theirs(rules, {}, ours);
    expect_values(theirs.at("both"), values);
    const LazyTensors back = to_ours(rules, {}, wanted, [&](const std::string& name, const auto& shape) {
      EXPECT_THAT(shape, ElementsAre(3, 3));
      return theirs.at(name);
    });
    expect_values(back.at("b"), first);
    expect_values(back.at("a"), second);
  }
}

}  // namespace
}  // namespace heddle
