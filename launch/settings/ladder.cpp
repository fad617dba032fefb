#include "launch/settings/ladder.hpp"

#include <numeric>

namespace heddle {

int64_t width_step(const ModelConfig& model) {
  if (model.is_recurrent()) return 1;
  return model.d_model / std::gcd(model.d_model, model.key_heads());
}

Overrides at_width(const ModelConfig& model, int64_t width) {
  if (width % width_step(model) != 0) {
    throw InputError(
        "the width {} gives no whole number of heads, with {} of them{} in a model.d-model of {}; take "
        "multiples of {}",
        width, model.heads, model.kv_heads > 0 ? fmt::format(" and {} key heads", model.kv_heads) : "",
        model.d_model, width_step(model));
  }
  Overrides sizes;
  const auto scale = [&](const std::string& key, int64_t size) {
    const int64_t scaled = std::max<int64_t>(1, (size * width + model.d_model / 2) / model.d_model);
    sizes[key] = with_context(key, [&] { return checked(find_setting(key), std::to_string(scaled)); });
  };
  scale("model.d-model", model.d_model);
  if (model.is_recurrent()) return sizes;
  scale("model.heads", model.heads);
  scale("model.d-ff", model.d_ff);
  if (model.kv_heads > 0) scale("model.kv-heads", model.kv_heads);
  return sizes;
}

}  // namespace heddle
