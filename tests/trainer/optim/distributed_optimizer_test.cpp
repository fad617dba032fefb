/// An update rule that heddle does not have, plugged in from outside.

#include "trainer/optim/distributed_optimizer.hpp"

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/data/zero1.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/mpi_group.hpp"
#include "tests/support/sample_checkpoint.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::Each;
using testing::ElementsAre;

/// velocity = velocity / 2 + gradient, and weight -= learning rate · velocity, in the host's memory.
class SgdWithMomentum final : public Optimizer {
 public:
  explicit SgdWithMomentum(std::string slot = "optimizer/sgd/velocity") : slot_(std::move(slot)) {}

  std::vector<std::string> slots(const Parameter&) const override { return {slot_}; }

  void update(Kernels&, const OwnedChunks& chunks, Update update) override {
    for (const ParamChunk& chunk : chunks.all) {
      for (int32_t i = 0; i < chunk.size; ++i) {
        float& velocity = chunk.slots[0][i];
        velocity = velocity / 2 + static_cast<float>(update.gradient_scale) * chunk.gradient[i];
        chunk.master[i] -= static_cast<float>(update.learning_rate) * velocity;
      }
    }
  }

 private:
  std::string slot_;
};

/// One process with one matrix of 3 x 2 weights, which begin as 10.
class OneMatrix {
 public:
  explicit OneMatrix(std::unique_ptr<Optimizer> rule, const OptimizerSettings& settings = {})
      : optimizer(std::move(rule), settings, {zero1_.owned(), device_}, *kernels_) {
    optimizer.load_weights(parameters_.initial_values(1));
  }

  /// With this gradient for every weight, and a learning rate of 1.
  void step(float gradient) {
    write(device_, std::vector(6, gradient), matrix().gradient);
    optimizer.update(++updates_, 1, gradient * std::sqrt(6.0));
    if (optimizer.has_ema()) optimizer.update_ema(updates_);
  }

  StoredModel save(const fs::path& folder) {
    fs::create_directories(folder);
    ShardWriter writer(folder, 0);
    for (const auto& [shard, values] : optimizer.state()) writer.write(shard, read(device_, values));
    write_index(folder, {"{}", "vocabulary"}, updates_, "{}", std::array{writer.finish()});
    return StoredModel(folder);
  }

  const Parameter& matrix() const { return matrix_; }
  std::vector<float> weights() { return read(device_, matrix_.value); }

 private:
  CpuDevice device_;
  std::unique_ptr<Kernels> kernels_ = make_cpu_kernels();
  Timeline timeline_{device_};
  DeviceMesh mesh_{{}, {}, [](const Communicator& ranks) { return std::make_unique<MpiGroup>(ranks); }};
  Parameters parameters_{1, 0, DType::fp32};
  const Parameter& matrix_ = parameters_.declare({{whole("matrix", {3, 2})}, {.mean = 10}});
  Replicas replicas_{mesh_, {}, device_, {}, timeline_};
  Zero1 zero1_{parameters_, replicas_};
  int64_t updates_ = 0;

 public:
  DistributedOptimizer optimizer;
};

TEST(AnotherOptimizer, SavesItsSlotApartFromTheWeightsAndGoesOnFromIt) {
  const Scratch scratch;
  OneMatrix first(std::make_unique<SgdWithMomentum>());
  first.step(4);
  first.step(1);
  const StoredModel saved = first.save(scratch.path() / "step-2");
  EXPECT_THAT(saved.weights(), ElementsAre(whole("matrix", {3, 2})));
  EXPECT_THAT(values_in(saved, whole("matrix", {3, 2})), Each(10 - 4 - 3));
  EXPECT_THAT(values_in(saved, whole("optimizer/sgd/velocity/matrix", {3, 2})), Each(3));

  OneMatrix resumed(std::make_unique<SgdWithMomentum>());
  resumed.optimizer.load_state(std::bind_front(&StoredModel::read, &saved), false);
  resumed.step(1);
  EXPECT_THAT(resumed.weights(), Each(10 - 4 - 3 - 2.5));
}

TEST(AnotherOptimizer, GetsClippingAndTheEmaWithoutKnowingOfThem) {
  OneMatrix model(std::make_unique<SgdWithMomentum>(), {.clip_norm = 2 * std::sqrt(6.0), .ema_decay = 0.5});
  model.step(8);
  model.step(2);
  EXPECT_THAT(model.weights(), Each(10 - 2 - 3));
  model.optimizer.swap_with_ema();
  EXPECT_THAT(model.weights(), Each(testing::FloatEq((0.5 * 8 + 5) / 1.5)));
}

TEST(AnotherOptimizer, IsRefusedASlotThatWouldBeReadAsAWeight) {
  EXPECT_THAT([] { OneMatrix{std::make_unique<SgdWithMomentum>("sgd/velocity")}; },
              Refuses<Error>("sgd/velocity"));
}

TEST(ValuesPerWeight, AreThoseThatACheckpointHolds) {
  for (const double ema_decay : {0.0, 0.9}) {
    const OptimizerSettings settings{.ema_decay = ema_decay};
    const OneMatrix model(make_optimizer(settings), settings);
    int64_t saved = 0;
    for (const ShardView& view : model.optimizer.state()) saved += view.shard.size();
    EXPECT_EQ(saved, ema_decay > 0 ? 6 * 4 : 6 * 3);
    EXPECT_EQ(6 * values_per_weight(model.matrix(), settings), saved);
  }
}

}  // namespace
}  // namespace heddle
