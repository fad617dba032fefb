#include "model/heads/head.hpp"

#include "model/heads/masked_lm_head.hpp"

namespace heddle {

std::unique_ptr<Head> make_head(Parameters& parameters, const ModelConfig& config,
                                const Parameter& embedding) {
  if (config.has_masked_lm_head()) return std::make_unique<MaskedLmHead>(parameters, config, embedding);
  return std::make_unique<LmHead>(parameters, config, embedding);
}

}  // namespace heddle
