/// The hand-written backward against finite differences of the forward, with dropout on.
#include <gtest/gtest.h>

#include <numeric>

#include "io/models/stored_model.hpp"
#include "model/blocks/model_chunk.hpp"
#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/mpi_group.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

const ModelConfig plain{.vocabulary = 13,
                        .encoder_layers = 2,
                        .decoder_layers = 2,
                        .d_model = 10,
                        .heads = 3,
                        .d_k = 4,
                        .d_v = 5,
                        .d_ff = 17,
                        .dropout = 0.2};

class WholeModel {
 public:
  WholeModel(const ModelConfig& config, int copies) : stage_(parameters, config, {0, block_count(config)}) {
    start_threads(1);
    parameters.allocate_values(device_);
    parameters.allocate_gradients(device_);
    parameters.load(device_, parameters.initial_values(1));
    stage_.extend_positions(8, device_);
    batch_.copies = copies;
    for (int copy = 0; copy < copies; ++copy) add_examples(config, 3 * copy);
    batch_.pad(1);
  }

  /// The summed loss. It adds to the gradients.
  double loss() {
    const Engine engine{device_, *kernels_, alone_, DType::fp32};
    LayerContext context(engine, kept_, scratch_, batch_, {Random(5)});
    const States states = stage_.forward({}, context);
    const Head::Loss loss = stage_.head().loss(states.target, {0.1F, 1, 3}, context);
    stage_.backward(
        {context.memory.zeroed(stage_.empty_states(batch_, shape_of(engine), kept_).source), loss.gradient},
        context);
    double sum = 0;
    for (int64_t r = 0; r < loss.per_token.rows; ++r) sum += *loss.per_token.row<float>(r);
    return sum;
  }

  Parameters parameters{1, 0, DType::fp32};

 private:
  void add_examples(const ModelConfig& config, int first) {
    if (config.head == HeadKind::classifier) {
      const std::vector<int32_t> source =
          config.has_source() ? std::vector{3, 7, 7, 2} : std::vector<int32_t>();
      batch_.add_pair(source, std::array{2, no_token, no_token, no_token}, first, std::array{12, 3, 5, 2});
      batch_.add_pair(source, std::array{no_token, no_token, 0}, first + 1, std::array{7, 9, 2});
      batch_.target.back().type = 1;
      batch_.add_pair(source, std::array{1}, first + 2, std::array{2});
    } else if (config.has_source()) {
      batch_.add_pair(std::array{3, 7, 7, 2}, std::array{12, 0, 5, 5, 9, 2}, first);
      batch_.add_pair(std::array{2}, std::array{4, 2}, first + 1);
      batch_.add_pair(std::array{11, 1, 6, 8, 3, 2}, std::array{2}, first + 2);
    } else if (config.kind == ModelKind::decoder) {
      batch_.add_pair({}, std::array{12, 0, 5, 5, 9, 2}, first);
      batch_.add_pair({}, std::array{4, 2}, first + 1);
    } else {
      batch_.add_pair({}, std::array{no_token, 0, no_token, 5, 9, no_token}, first,
                      std::array{12, 3, 5, 5, 3, 2});
      batch_.add_pair({}, std::array{4, no_token}, first + 1, std::array{7, 2});
      batch_.target.back().type = 1;
    }
  }

  CpuDevice device_;
  std::unique_ptr<Kernels> kernels_ = make_cpu_kernels();
  MpiGroup alone_;
  ModelChunk stage_;
  Batch batch_;
  Arena kept_{device_, 1 << 22, {}};
  Arena scratch_{device_, 1 << 22, {}};
};

/// Each tensor's slope along five random directions. A difference across a ReLU's corner is no slope, so the
/// step is short, and the direction with the median error is judged.
void check_gradients(const ModelConfig& config, int copies = 1) {
  constexpr double step = 1e-3;
  WholeModel model(config, copies);
  CpuDevice host;
  // Away from the initial zeros and ones, which would hide a gain or a bias that was forgotten.
  for (const Parameter& parameter : model.parameters.all()) {
    const Random random = Random(2).at(parameter.shards.front().name);
    for (int64_t i = 0; i < parameter.value.size(); ++i) {
      parameter.value.row<float>(0)[i] += 0.4F * static_cast<float>(random.uniform(i) - 0.5);
    }
  }
  model.loss();
  std::vector<std::vector<float>> gradients;
  for (const Parameter& parameter : model.parameters.all()) {
    gradients.push_back(read(host, parameter.gradient));
  }

  auto gradient = gradients.begin();
  for (const Parameter& parameter : model.parameters.all()) {
    const std::vector<float> values = read(host, parameter.value);
    const std::string& name = parameter.shards.front().name;
    std::array<double, 5> errors{};  // as shares of the tolerance
    for (size_t turn = 0; turn < errors.size(); ++turn) {
      const Random random = Random(3 + turn).at(name);
      std::vector<double> direction(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        direction[i] = (random.uniform(i) - 0.5) * std::sqrt(12.0 / static_cast<double>(values.size()));
      }
      const auto loss_at = [&](double distance) {
        for (size_t i = 0; i < values.size(); ++i) {
          parameter.value.row<float>(0)[i] = static_cast<float>(values[i] + distance * direction[i]);
        }
        return model.loss();
      };
      const double slope = (loss_at(step) - loss_at(-step)) / (2 * step);
      const double found = std::inner_product(direction.begin(), direction.end(), gradient->begin(), 0.0);
      errors[turn] = std::abs(found - slope) / (4e-3 + 5e-3 * std::abs(slope));
      ASSERT_TRUE(std::isfinite(errors[turn])) << name;
    }
    std::ranges::copy(values, parameter.value.row<float>(0));
    std::ranges::sort(errors);
    EXPECT_LE(errors[2], 1) << name;
    ++gradient;
  }
}

TEST(Gradients, MatchFiniteDifferencesInThePapersModel) { check_gradients(plain); }

TEST(Gradients, MatchFiniteDifferencesWithEveryOption) {
  ModelConfig config = plain;
  config.attention_dropout = 0.2;
  config.positions = Positions::learned;
  config.max_positions = 5;
  config.norm = NormPlace::pre;
  config.activation = Activation::gelu;
  check_gradients(config);
}

TEST(Gradients, MatchFiniteDifferencesInAnEncoderWithThePapersLayers) {
  ModelConfig config = plain;
  config.kind = ModelKind::encoder;
  config.decoder_layers = 0;
  check_gradients(config);
}

TEST(Gradients, MatchFiniteDifferencesInAClassifierOfEachKind) {
  for (const auto& [kind, pooling] : {std::pair(ModelKind::encoder, Activation::tanh),
                                      {ModelKind::encoder, Activation::relu},
                                      {ModelKind::decoder, Activation::tanh},
                                      {ModelKind::encoder_decoder, Activation::tanh}}) {
    SCOPED_TRACE(name_of(kind));
    ModelConfig config = plain;
    config.kind = kind;
    config.encoder_layers = kind == ModelKind::decoder ? 0 : 1;
    config.decoder_layers = kind == ModelKind::encoder ? 0 : 1;
    config.head = HeadKind::classifier;
    config.pooler_activation = pooling;
    config.labels = {"a", "b", "c"};
    check_gradients(config);
  }
}

TEST(Gradients, MatchFiniteDifferencesWithRDropInEachHead) {
  ModelConfig config = plain;
  config.activation = Activation::gelu;
  check_gradients(config, 2);
  config.kind = ModelKind::encoder;
  config.decoder_layers = 0;
  check_gradients(config, 2);
  config.head = HeadKind::classifier;
  config.labels = {"a", "b", "c"};
  check_gradients(config, 2);
}

TEST(Gradients, MatchFiniteDifferencesInLstms) {
  for (const auto& [block, norm] : {std::pair(BlockKind::lstm, NormPlace::pre),
                                    {BlockKind::lstm_attention, NormPlace::pre},
                                    {BlockKind::lstm_attention, NormPlace::post}}) {
    SCOPED_TRACE(name_of(block));
    check_gradients({.vocabulary = 13,
                     .encoder_layers = 2,
                     .decoder_layers = 2,
                     .d_model = 9,
                     .dropout = 0.2,
                     .positions = Positions::none,
                     .norm = norm,
                     .block = block},
                    norm == NormPlace::post ? 2 : 1);
  }
}

TEST(AnyConfig, HasTheGradientsOfFiniteDifferences) {
  for (const std::string& file : configs_to_check()) {
    SCOPED_TRACE(file);
    const SmallRun small(SmallRun::data_for(file));
    small.train("run", small.like(file) + until_step(1) +
                           Words{"--model.d-model=10", "--model.heads=3", "--model.d-ff=17",
                                 "--model.decoder-layers=2"});
    ModelConfig config =
        config_from_json_text(StoredModel(small.path("run/model.h5")).header().settings, file);
    config.vocabulary = plain.vocabulary;
    config.start_token = std::min<int64_t>(config.start_token, 2);
    check_gradients(config);
  }
}

TEST(Model, StoresALaterSettingOnlyIfItIsUsed) {
  EXPECT_THAT(to_json_text(plain), testing::Not(testing::HasSubstr("gated")));
  EXPECT_TRUE(config_from_json_text(to_json_text({.gated = true}), "m.h5").gated);
}

TEST(Model, HasAsManyParametersAsItsFormulaSays) {
  const int64_t d = 512;
  const int64_t attention = 4 * (d * d + d) + 2 * d;
  const int64_t feed_forward = 2 * d * 2048 + 2048 + d + 2 * d;
  EXPECT_EQ(parameter_count({}),
            37000 * d + 6 * (attention + feed_forward) + 6 * (2 * attention + feed_forward));
}

TEST(Model, SettingsThatThisVersionDoesNotKnowAreRefused) {
  std::string text = to_json_text(plain);
  EXPECT_EQ(to_json_text(config_from_json_text(text, "m.h5")), text);
  text.replace(text.find("relu"), 4, "tanh");
  EXPECT_THAT([&] { config_from_json_text(text, "m.h5"); },
              Refuses<InputError>("m.h5", "activation", "tanh"));
}

}  // namespace
}  // namespace heddle
