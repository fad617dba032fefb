#include "model/inference/inference_session.hpp"

#include <numeric>
#include <sstream>

#include "model/backend/backend.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {

namespace {

int64_t walks = 0;

}  // namespace

// The linker sends every call of ModelChunk::forward here, be it real or in a dry run.
#define CHUNK_FORWARD "_ZNK6heddle10ModelChunk7forwardENS_6StatesERNS_12LayerContextE"
States real_forward(const ModelChunk* chunk, States states,
                    LayerContext& context) asm("__real_" CHUNK_FORWARD);
States counted_forward(const ModelChunk* chunk, States states,
                       LayerContext& context) asm("__wrap_" CHUNK_FORWARD);
States counted_forward(const ModelChunk* chunk, States states, LayerContext& context) {
  ++walks;
  return real_forward(chunk, states, context);
}

namespace {

/// The CPU, with a record of what is allocated on it.
class RecordingDevice final : public Device {
 public:
  Buffer allocate(int64_t bytes, Purpose purpose) override {
    ++allocations;
    allocated[std::string(purpose.what)] += bytes;
    return cpu_.allocate(bytes, purpose);
  }
  std::string name() const override { return cpu_.name(); }
  void upload(std::span<const std::byte> from, std::byte* to) override { cpu_.upload(from, to); }
  void download(const std::byte* from, std::span<std::byte> to) override { cpu_.download(from, to); }
  void copy(Tensor from, Tensor to) override { cpu_.copy(from, to); }
  void zero(Tensor tensor) override { cpu_.zero(tensor); }
  int64_t capacity() const override { return cpu_.capacity(); }
  int64_t peak_bytes() const override { return cpu_.peak_bytes(); }
  void mark() override {}
  std::vector<double> take_marks() override { return {}; }

  int64_t allocations = 0;
  std::map<std::string, int64_t> allocated;

 private:
  CpuDevice cpu_;
};

Vocabulary small_vocabulary() {
  std::istringstream text(mirrored_text(100, 1).first);
  return learn_vocabulary([&](std::string& line) { return !std::getline(text, line).fail(); }, 280, {});
}

/// A model with random weights: three decoder layers with seven heads, whose keys have 4 features and
/// values 5.
class Session : public testing::TestWithParam<ModelKind> {
 protected:
  static constexpr int64_t row_bytes = int64_t{3} * 7 * (4 + 5) * 4;

  Session() {
    start_threads(1);
    parameters.allocate_values(device);
    parameters.load(device, parameters.initial_values(5));
  }

  /// Of three tokens each.
  static std::vector<Prompt> prompts(int32_t count, int64_t max_steps) {
    std::vector<Prompt> all;
    for (int32_t i = 0; i < count; ++i) all.push_back({{10 + i % 200, 20, 30}, max_steps});
    return all;
  }

  /// Sequence i of every step continues sequence `parent_of(i)`, and all begin at the first prompt. Returns
  /// the last step's result.
  TopTokens decode(int64_t steps, int64_t beam, const std::function<int64_t(int64_t)>& parent_of) {
    TopTokens last = session.decode(std::array{NextToken{config.has_source() ? no_token : 30, 0}}, 1);
    for (int64_t number = 1; number < steps; ++number) {
      std::vector<NextToken> step;
      for (int64_t i = 0; i < beam; ++i)
        step.push_back({token_at(number, i), number == 1 ? 0 : parent_of(i)});
      last = session.decode(step, 1);
    }
    return last;
  }

  static int32_t token_at(int64_t step, int64_t sequence) {
    return static_cast<int32_t>(5 + (7 * step + 31 * sequence) % 250);
  }

  /// -ln P(EOS) after these tokens of the first prompt, from one pass over the whole sequence, with no cache.
  float uncached_loss_of_eos(std::vector<int32_t> tokens) {
    const std::vector<int32_t> prompt = prompts(1, 0).front().tokens;
    if (!config.has_source()) tokens.insert(tokens.begin(), prompt.begin(), prompt.end());
    tokens.push_back(vocabulary.eos());
    Batch batch;
    batch.add_pair(config.has_source() ? prompt : std::vector<int32_t>(), tokens, 0);
    return ModelRunner(view).token_losses(batch).back();
  }

  const World world;
  const Backend backend = open_backend(DeviceKind::cpu, world);
  const std::unique_ptr<Group> alone = backend.make_group({});
  const Vocabulary vocabulary = small_vocabulary();
  const ModelConfig config{.vocabulary = vocabulary.size(),
                           .encoder_layers = GetParam() == ModelKind::decoder ? 0 : 2,
                           .decoder_layers = 3,
                           .d_model = 16,
                           .heads = 7,
                           .d_k = 4,
                           .d_v = 5,
                           .d_ff = 23,
                           .kind = GetParam()};
  RecordingDevice device;
  Parameters parameters{1, 0, DType::fp32};
  ModelChunk chunk{parameters, config, {0, block_count(config)}};
  const ModelView view{
      world, {}, {device, *backend.kernels, *alone, DType::fp32}, *alone, {&chunk, 1}, vocabulary, config};
  InferenceSession session{{&view, 1}};
};

TEST_P(Session, WalksTheModelOnceForATokenAndAllocatesNothingAfterThePrefill) {
  walks = 0;
  session.prefill(prompts(5, 40), {.beam = 4, .candidates = 3});
  EXPECT_EQ(walks, 3) << "the dry run's prefill and step, and the real prefill";
  const int64_t allocations = device.allocations;
  walks = 0;
  decode(40, 20, std::identity());
  EXPECT_EQ(walks, 40);
  EXPECT_EQ(device.allocations, allocations);

  session.prefill(prompts(4, 30), {.beam = 4, .candidates = 3});
  decode(30, 16, std::identity());
  EXPECT_EQ(device.allocations, allocations) << "a smaller batch takes the same memory";
}

TEST_P(Session, GivesTheSameAfterAPrefillInSeveralBatches) {
  const auto loss_of_last_prompt = [&](int64_t prefill_tokens) {
    session.prefill(prompts(9, 1), {.prefill_tokens = prefill_tokens});
    return session.decode(std::array{NextToken{30, 8}}, 1).summaries.front().nll();
  };
  const float in_batches = loss_of_last_prompt(5);
  EXPECT_NEAR(in_batches, loss_of_last_prompt(100), 1e-6);
}

TEST_P(Session, CachesNoPaddingOfTheSteps) {
  session.prefill(prompts(1, 64), {});
  decode(64, 1, std::identity());
  EXPECT_EQ(device.allocated["the KV cache"], ((config.has_source() ? tile_rows : 3) + 64) * row_bytes);
}

TEST_P(Session, SharesACommonPrefixAndReusesTheRowsOfSequencesThatAreGone) {
  session.prefill(prompts(1, 200), {.beam = 32});
  const int64_t allocations = device.allocations;
  EXPECT_LT(device.allocated["the KV cache"], 32 * 200 / 5 * row_bytes);
  const TopTokens last = decode(200, 32, [](int64_t) { return 31; });
  EXPECT_EQ(device.allocations, allocations);

  std::vector<int32_t> tokens;
  for (int64_t step = 1; step < 200; ++step) tokens.push_back(token_at(step, step < 199 ? 31 : 2));
  EXPECT_NEAR(last.summaries[2].log_sum_exp() - last.summaries[2].label, uncached_loss_of_eos(tokens), 1e-4);
}

TEST_P(Session, GrowsRarelyAndKeepsItsKeysWhenLongSequencesShareNothing) {
  session.prefill(prompts(1, 100'000), {.beam = 5});
  const int64_t allocations = device.allocations;
  walks = 0;
  const TopTokens last = decode(400, 5, std::identity());
  EXPECT_EQ(walks, 400);
  EXPECT_THAT(device.allocations - allocations, testing::AllOf(testing::Gt(0), testing::Lt(12)));

  std::vector<int32_t> tokens;
  for (int64_t step = 1; step < 400; ++step) tokens.push_back(token_at(step, 3));
  EXPECT_NEAR(last.summaries[3].log_sum_exp() - last.summaries[3].label, uncached_loss_of_eos(tokens), 1e-4);
}

TEST_P(Session, AllocatesWhatItForecasts) {
  const SessionLimits limits{.beam = 4, .candidates = 3, .probabilities = true};
  const int64_t forecast = InferenceSession::max_bytes(view.chunks, shape_of(view.engine),
                                                       config.has_source(), prompts(5, 40), limits);
  session.prefill(prompts(5, 40), limits);
  const std::vector<float> softmax = session.decode_softmax(std::vector(20, NextToken{30, 0})).probabilities;
  EXPECT_NEAR(std::reduce(softmax.begin(), softmax.begin() + vocabulary.size()), 1, 1e-4);
  EXPECT_EQ(device.allocated["the KV cache"] + device.allocated["a batch's activations"], forecast);
}

INSTANTIATE_TEST_SUITE_P(Inference, Session, testing::Values(ModelKind::encoder_decoder, ModelKind::decoder),
                         [](const auto& kind) { return kind.index == 0 ? "translating" : "generating"; });

}  // namespace
}  // namespace heddle
