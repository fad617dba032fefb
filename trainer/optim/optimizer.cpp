#include "trainer/optim/optimizer.hpp"

#include "model/blocks/model_chunk.hpp"
#include "trainer/optim/freezing.hpp"
#include "trainer/optim/muon.hpp"

namespace heddle {

std::unique_ptr<Optimizer> make_optimizer(const OptimizerSettings& settings) {
  if (settings.kind == OptimizerKind::muon) return std::make_unique<MuonOptimizer>(settings);
  return std::make_unique<AdamOptimizer>(settings);
}

int64_t values_per_weight(const Parameter& parameter, const OptimizerSettings& settings) {
  if (parameter.frozen) return 1;
  return 1 + std::ssize(make_optimizer(settings)->slots(parameter)) + (settings.ema_decay > 0 ? 1 : 0);
}

int64_t checkpoint_bytes(const ModelConfig& model, const OptimizerSettings& settings) {
  Parameters parameters(1, 0, DType::fp32, frozen_by(settings.frozen));
  const ModelChunk whole_model(parameters, model, {0, block_count(model)});
  int64_t bytes = 0;
  for (const Parameter& one : parameters.all()) bytes += one.value.bytes() * values_per_weight(one, settings);
  return bytes;
}

}  // namespace heddle
