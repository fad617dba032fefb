#include "model/heads/head.hpp"

#include "model/heads/classifier_head.hpp"
#include "model/heads/masked_lm_head.hpp"
#include "model/layers/embedding.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Of a model that gives only its hidden states, until it is fine-tuned.
class NoHead final : public Head {
 public:
  Loss loss(Tensor /*states*/, LossOptions /*options*/, LayerContext& /*context*/) const override {
    refuse();
  }
  Prediction predict(Tensor /*states*/, int64_t /*count*/, LayerContext& /*context*/) const override {
    refuse();
  }
  Probabilities probabilities(Tensor /*states*/, LayerContext& /*context*/) const override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw InputError("the model has no head; train one with `heddle train --init`");
  }
};

}  // namespace

std::unique_ptr<Head> make_head(Parameters& parameters, const ModelConfig& config,
                                const Parameter* embedding) {
  if (config.head == HeadKind::none) return std::make_unique<NoHead>();
  if (config.head == HeadKind::classifier) return std::make_unique<ClassifierHead>(parameters, config);
  const Parameter& matrix = config.ties_output() ? *embedding : declare_output_matrix(parameters, config);
  if (config.has_masked_lm_head()) return std::make_unique<MaskedLmHead>(parameters, config, matrix);
  return std::make_unique<LmHead>(parameters, config, matrix);
}

}  // namespace heddle
