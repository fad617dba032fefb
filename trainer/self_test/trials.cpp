#include "trainer/self_test/trials.hpp"

#include <numeric>

#include "model/inference/model_runner.hpp"
#include "parallel/groups/single_rank_group.hpp"
#include "trainer/optim/distributed_optimizer.hpp"
#include "trainer/step/micro_batch_state.hpp"

namespace heddle {

namespace {

constexpr int64_t trial_vocabulary = 101;
constexpr Purpose for_trials{"the self-test", "free the GPU"};

Batch batch_for(const Trial& trial) {
  Batch batch{.copies = trial.r_drop > 0 ? 2 : 1};
  const auto text = [](int64_t length) {
    std::vector<int32_t> ids(length);
    for (int64_t i = 0; i < length; ++i)
      ids[i] = static_cast<int32_t>(Random(length).bits(i) % trial_vocabulary);
    return ids;
  };
  int64_t sentence = 0;
  for (int copy = 0; copy < batch.copies; ++copy) {
    for (const int64_t length : trial.lengths)
      batch.add_pair(text(trial.model.has_source() ? length + 3 : 0), text(length), sentence++);
  }
  batch.pad(1);
  return batch;
}

/// The kernels that only decoding and several ranks call.
void predict(const ModelChunk& model, LayerContext& context) {
  constexpr int32_t rows = 4;
  const Tensor states = model.forward({}, context).target;
  const std::span<const int32_t> places = context.memory.upload(std::vector{2, 0, 3, 1});
  const Tensor scattered = context.memory.keep(rows, states.cols);
  const Tensor gathered = context.memory.keep(rows, states.cols);
  context.run(ScatterRows{states, places, scattered});
  context.run(GatherRows{states, places, gathered});
  context.run(Add{gathered, scattered});
  const Tensor first = states.slice_rows({0, rows});
  model.head().predict(first, 3, context);
  const Tensor probabilities = model.head().probabilities(first, context).of_tokens;
  // With a label subtracted, that token's entry is negative, and it is then the least likely.
  sample_from(probabilities,
              {std::vector<uint8_t>(trial_vocabulary, 1),
               {{Random(1), 1}, {Random(2), 1}},
               {.temperature = 0.8, .top_k = 40, .top_p = 0.9}},
              context);
}

}  // namespace

std::vector<Trial> trials(bool long_sequences) {
  const ModelConfig translator{.vocabulary = trial_vocabulary,
                               .encoder_layers = 1,
                               .decoder_layers = 1,
                               .d_model = 32,
                               .heads = 2,
                               .d_k = 32,
                               .d_v = 32,
                               .d_ff = 64,
                               .attention_dropout = 0.1,
                               .positions = Positions::relative,
                               .output_bias = true};
  const ModelConfig llama{.vocabulary = trial_vocabulary,
                          .encoder_layers = 0,
                          .decoder_layers = 1,
                          .d_model = 32,
                          .heads = 2,
                          .d_ff = 32,
                          .dropout = 0,
                          .positions = Positions::rotary,
                          .norm = NormPlace::pre,
                          .activation = Activation::swish,
                          .gated = true,
                          .kind = ModelKind::decoder,
                          .kv_heads = 1,
                          .norm_type = NormType::rms,
                          .linear_bias = false,
                          .tied_output = false};
  // Its sizes divide by nothing.
  const ModelConfig gpt{.vocabulary = trial_vocabulary,
                        .encoder_layers = 0,
                        .decoder_layers = 1,
                        .d_model = 21,
                        .heads = 3,
                        .d_k = 7,
                        .d_v = 5,
                        .d_ff = 33,
                        .positions = Positions::learned,
                        .max_positions = 16,
                        .norm = NormPlace::pre,
                        .activation = Activation::gelu,
                        .kind = ModelKind::decoder,
                        .activation_dropout = 0.1,
                        .parametrization = Parametrization::mup,
                        .base_d_model = 7};
  return {{translator, {.clip_norm = 0.5, .weight_decay = 0.1, .ema_decay = 0.9}, {1, 19, 6}},
          {llama, {.kind = OptimizerKind::muon}, {long_sequences ? 2 * long_span + 70 : 70, 5}},
          {gpt, {}, {3, 9}, 2}};
}

std::vector<float> run_trial(const Trial& trial, Device& device, Kernels& kernels, DType precision,
                             int steps) {
  Parameters parameters(1, 0, precision);
  ModelChunk model(parameters, trial.model, {0, block_count(trial.model)});
  parameters.allocate_values(device);
  parameters.allocate_gradients(device);
  model.extend_positions(std::ranges::max(trial.lengths) + 3, device);
  std::vector<OwnedSlice> owned;
  for (const Parameter& one : parameters.all())
    owned.push_back({&one, {0, one.value.rows}, one.value, one.gradient, true});
  SingleRankGroup alone(device);
  const std::array<const Parameters*, 1> declared{&parameters};
  DistributedOptimizer optimizer(make_optimizer(trial.optimizer), trial.optimizer,
                                 {owned, device, declared, &alone}, kernels);
  optimizer.load_weights(parameters.initial_values(1));

  const Batch batch = batch_for(trial);
  const Engine engine{device, kernels, alone, precision};
  const int64_t bytes =
      std::ssize(batch.target) * block_count(trial.model) * (trial.model.d_model + 128) * 256;
  Arena kept(device, bytes, for_trials), scratch(device, bytes, for_trials),
      between_stages(device, bytes, for_trials);
  Arena sums_memory(device, alignment, for_trials);
  const Tensor sums = sums_memory.tensor(3, 1, DType::fp32);
  const auto labels =
      static_cast<float>(batch.copies * std::reduce(trial.lengths.begin(), trial.lengths.end()));
  std::vector<float> losses;
  for (int step = 1; step <= steps; ++step) {
    device.zero(sums);
    device.zero(parameters.gradients());
    MicroBatchState state(model, batch, shape_of(engine), between_stages);
    LayerContext context(engine, kept, scratch, batch, {.dropout_stream = Random(step)});
    state.forward(context, {0.1F, 1 / labels, trial.r_drop}, sums.slice_rows({0, 2}));
    state.backward(context, /*defers_weights=*/false);
    optimizer.add_squared_norm(sums.slice_rows({2, 3}));
    const std::vector<float> found = read(device, sums);
    losses.push_back(found[0] / labels);
    optimizer.update(step, trial.learning_rate, std::sqrt(found[2]));
    if (optimizer.has_ema()) optimizer.update_ema(step);
  }
  if (batch.copies == 1) {
    LayerContext context(engine, kept, scratch, batch, {});
    predict(model, context);
  }
  return losses;
}

}  // namespace heddle
