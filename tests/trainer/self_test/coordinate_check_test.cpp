/// The coordinate check of Yang et al. (2022): how the sizes of activations, and of their changes in a few
/// steps, depend on the model's size.
#include <gmock/gmock.h>

#include <map>

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "model/kernels/relative_error.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "trainer/self_test/trials.hpp"

namespace heddle {
namespace {

using Sizes = std::map<std::string, double>;

/// Keeps each step's last residual stream, its labels' logits, and what the layer at half the last stack's
/// depth computes.
class Watcher final : public Kernels {
 public:
  explicit Watcher(const ModelConfig& model) : model_(model) {}

  DeviceTraits traits() const override { return kernels_->traits(); }

  void run(const KernelCall& call) override {
    const int64_t watched = model_.layers(Side::source) + model_.layers(Side::target) / 2;
    if (const auto* op = std::get_if<Attention>(&call); op != nullptr && layer_ == watched)
      latest_["attention scores"] = scores_of(*op);
    if (const auto* op = std::get_if<Activate>(&call); op != nullptr && layer_++ == watched)
      latest_["hidden features"] = values_of(op->x);
    if (const auto* op = std::get_if<CrossEntropy>(&call)) {
      std::vector<float>& logits = latest_["logits"];
      for (const Token& token : op->local.tokens)
        logits.push_back(op->local.logits.row<float>(std::ssize(logits))[token.label]);
      steps.push_back(std::exchange(latest_, {}));
      layer_ = 0;
    }
    kernels_->run(call);
    if (const auto* op = std::get_if<AddNorm>(&call); op != nullptr && op->branch)
      latest_["residual stream"] = values_of(op->out);
  }

  std::vector<std::map<std::string, std::vector<float>>> steps;

 private:
  static std::vector<float> values_of(Tensor x) {
    std::vector<float> values;
    for (int64_t r = 0; r < x.rows; ++r)
      values.insert(values.end(), x.row<float>(r), x.row<float>(r) + x.cols);
    return values;
  }

  /// Of each query and head, for one key.
  static std::vector<float> scores_of(const Attention& op) {
    std::vector<float> scores(op.queries.rows * op.heads.size());
    for (int64_t i = 0; i < op.queries.size(); ++i) {
      const int64_t col = i % op.queries.cols;
      scores[i / op.d_k()] +=
          op.scale() * op.queries.row<float>(i / op.queries.cols)[col] * op.keys.row<float>(1)[col];
    }
    return scores;
  }

  ModelConfig model_;
  std::unique_ptr<Kernels> kernels_ = make_cpu_kernels();
  std::map<std::string, std::vector<float>> latest_;
  int64_t layer_ = 0;
};

double root_mean_square(std::span<const float> values, std::span<const float> minus) {
  return relative_error(values, minus, 1e30) * 1e30 / std::sqrt(values.size());
}

/// After three updates.
Sizes sizes_of(const ModelConfig& model, OptimizerKind optimizer) {
  CpuDevice device;
  Watcher watcher(model);
  run_trial({model, {.kind = optimizer}, {16, 9, 7}, 0, 0.003}, device, watcher, DType::fp32, 4);
  Sizes sizes;
  for (const auto& [name, later] : watcher.steps.at(3)) {
    sizes["change of " + name] = root_mean_square(later, watcher.steps.front().at(name));
    // muP lets the first logits and scores fall with the width.
    if (name != "logits" && name != "attention scores")
      sizes[name] = root_mean_square(later, std::vector<float>(later.size()));
  }
  return sizes;
}

struct Family {
  std::string name;
  ModelConfig model;
  OptimizerKind optimizer = OptimizerKind::adam;
};

std::ostream& operator<<(std::ostream& stream, const Family& family) { return stream << family.name; }

class CoordinateCheck : public testing::TestWithParam<Family> {
 protected:
  static ModelConfig sized(Parametrization parametrization, int64_t wider, int64_t deeper) {
    ModelConfig model = GetParam().model;
    model.parametrization = parametrization;
    model.vocabulary = 101;
    model.dropout = 0;
    model.start_token = 0;
    model.activation = Activation::gelu;
    model.base_d_model = 32;
    model.base_layers = 2;
    model.d_model = 32 * wider;
    model.d_ff = 2 * model.d_model;
    model.d_k = model.d_v = model.base_d_k > 0 ? 8 * wider : 8;
    model.heads = model.d_model / model.d_k;
    model.encoder_layers = model.kind == ModelKind::decoder ? 0 : 2 * deeper;
    model.decoder_layers = model.kind == ModelKind::encoder ? 0 : 2 * deeper;
    return model;
  }

  /// The largest factor by which a size grows or shrinks, with its name.
  static std::pair<double, std::string> drift(Parametrization parametrization, int64_t wider,
                                              int64_t deeper) {
    const Sizes base = sizes_of(sized(parametrization, 1, 1), GetParam().optimizer);
    std::pair<double, std::string> most;
    for (const auto& [name, size] : sizes_of(sized(parametrization, wider, deeper), GetParam().optimizer)) {
      const double ratio = size / base.at(name);
      EXPECT_TRUE(std::isfinite(ratio)) << name;
      // A change of q that is unrelated to k adds less to a score the larger the head is.
      const bool may_fall = name == "change of attention scores" && GetParam().model.base_d_k > 0;
      most = std::max(most, {may_fall ? ratio : std::max(ratio, 1 / ratio), name});
    }
    return most;
  }
};

TEST_P(CoordinateCheck, IsFlatOver16TimesTheWidthAnd8TimesTheDepthOnlyUnderMup) {
  for (const auto& [wider, deeper] : {std::pair(16, 1), {1, 8}}) {
    const auto [under_mup, name] = drift(Parametrization::mup, wider, deeper);
    EXPECT_LT(under_mup, 2) << name << ", " << wider << " times as wide";
    EXPECT_GT(drift(Parametrization::standard, wider, deeper).first, 2) << wider << " times as wide";
  }
}

TEST_P(CoordinateCheck, MupEqualsStandardAtTheBaseShape) {
  const OptimizerKind optimizer = GetParam().optimizer;
  EXPECT_EQ(sizes_of(sized(Parametrization::mup, 1, 1), optimizer),
            sizes_of(sized(Parametrization::standard, 1, 1), optimizer));
}

constexpr NormPlace pre = NormPlace::pre;

INSTANTIATE_TEST_SUITE_P(
    All, CoordinateCheck,
    testing::Values(
        Family{"decoder", {.positions = Positions::rotary, .norm = pre, .kind = ModelKind::decoder}},
        Family{"untied_with_larger_heads",
               {.norm = pre, .gated = true, .kind = ModelKind::decoder, .tied_output = false, .base_d_k = 8}},
        Family{"muon",
               {.positions = Positions::learned, .norm = pre, .kind = ModelKind::decoder},
               OptimizerKind::muon},
        Family{"encoder", {.positions = Positions::learned, .kind = ModelKind::encoder}},
        Family{"post_norm_translator", {}},
        Family{"t5",
               {.positions = Positions::relative,
                .norm = pre,
                .norm_type = NormType::rms,
                .embedding_scale = 1,
                .attention_scale = 1,
                .logit_scale = 0}}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace heddle
