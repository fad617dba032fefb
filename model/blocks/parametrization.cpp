#include "model/blocks/parametrization.hpp"

#include "model/heads/classifier_head.hpp"

namespace heddle {

namespace {

/// The stack, if the tensor is in one of its layers, as encoder/3/feed_forward/up/weight is.
std::optional<Side> stack_with(const std::string& name, const ModelConfig& config) {
  for (const Side side : {Side::source, Side::target}) {
    const std::string prefix = config.stack(side) + '/';
    if (config.layers(side) > 0 && name.starts_with(prefix) && std::isdigit(name[prefix.size()]) != 0)
      return side;
  }
  return std::nullopt;
}

bool writes_the_residual_stream(const std::string& name, const ModelConfig& config) {
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return has("_attention/output/") || has("feed_forward/down/") ||
         (config.norm == NormPlace::post && has("/norm/"));
}

}  // namespace

/// Glorot's initial deviation falls as 1 / √m by itself.
Scaling mup_scaling(const ModelConfig& config, const Parameter& parameter) {
  const std::string& name = parameter.shards.front().name;
  const double m = config.width_ratio();
  if (name == ClassifierHead::classifier_name + std::string("/weight"))
    return {.initial = 1 / m, .adam = 1 / m};
  if (name.starts_with(ClassifierHead::classifier_name) || name == "output/bias") return {};

  const Scaling by_width{.adam = parameter.linear ? 1 / m : 1, .muon = 1 / std::sqrt(m), .epsilon = 1 / m};
  const std::optional<Side> stack = stack_with(name, config);
  if (!stack) return by_width;
  const double n = static_cast<double>(config.layers(*stack)) / static_cast<double>(config.base_layers);
  if (!writes_the_residual_stream(name, config))
    return {1, by_width.adam, by_width.muon, by_width.epsilon / n};
  return {1 / n, by_width.adam / n, by_width.muon / n, by_width.epsilon};
}

}  // namespace heddle
