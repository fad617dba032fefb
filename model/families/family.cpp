#include "model/families/family.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// The same model, with one spelling for each value and defaults for what has no effect on its outputs.
ModelConfig what_matters_of(ModelConfig model) {
  const ModelConfig plain;
  const auto forget = [&](auto... settings) { ((model.*settings = plain.*settings), ...); };
  using C = ModelConfig;
  forget(&C::dropout, &C::attention_dropout, &C::activation_dropout, &C::final_dropout, &C::initialization,
         &C::labels);
  if (model.kv_heads == model.heads) forget(&C::kv_heads);
  if (model.embedding_factor() == std::sqrt(model.d_model)) forget(&C::embedding_scale);
  if (model.positions != Positions::learned) forget(&C::max_positions);
  if (model.positions != Positions::learned && model.positions != Positions::fairseq)
    forget(&C::position_offset);
  if (model.positions != Positions::rotary) forget(&C::rotary_base, &C::rotary_stretch);
  if (model.rotary_stretch == 1) forget(&C::rotary_context);
  if (model.positions != Positions::relative) forget(&C::relative_buckets, &C::relative_distance);
  if (model.kind == ModelKind::encoder) forget(&C::embedding_norm, &C::start_token);
  if (model.kind == ModelKind::decoder) forget(&C::token_types);
  if (model.head != HeadKind::language_model) forget(&C::tied_output, &C::output_bias, &C::logit_scale);
  if (model.head != HeadKind::classifier || model.kind == ModelKind::decoder) forget(&C::pooler_activation);
  return model;
}

}  // namespace

ModelConfig Family::read_config(const nlohmann::json& config) const {
  ModelConfig model = settings;
  model.d_k = 0;
  for (const ConfigKey& key : keys) {
    if (key.read) key.read(config, model);
  }
  if (model.d_k == 0 && model.d_model % model.heads == 0) model.d_k = model.d_model / model.heads;
  model.d_v = model.d_k;
  if (model.kv_heads == model.heads) model.kv_heads = 0;
  return model;
}

void Family::write_config(const ModelConfig& model, nlohmann::json& config) const {
  config["model_type"] = model_type;
  for (const ConfigKey& key : keys) {
    if (key.write) key.write(model, config);
  }
}

ModelConfig Family::nearest_to(const ModelConfig& model) const {
  nlohmann::json config;
  write_config(model, config);
  ModelConfig nearest = read_config(config);
  // The tensors tell these.
  if (model.head != HeadKind::classifier || !classifier_class.empty()) nearest.head = model.head;
  nearest.output_bias = model.output_bias && has_output_bias();
  if (unties_output) nearest.tied_output = model.tied_output;
  return nearest;
}

std::vector<std::string> Family::unsupported_settings(const ModelConfig& model) const {
  if (model.kind != settings.kind) return {"model.kind " + name_of(model.kind)};
  const ModelConfig nearest = nearest_to(model);
  if (nearest.head != model.head) return {"model.head classifier"};
  std::vector<std::string> unsupported;
  for (const SettingDifference& setting :
       settings_that_differ(what_matters_of(model), what_matters_of(nearest))) {
    // These follow from model.positions.
    if (nearest.positions != model.positions &&
        (setting.key == "model.max-positions" || setting.key == "model.position-offset"))
      continue;
    unsupported.push_back(setting.first == "true" ? setting.key : setting.key + ' ' + setting.first);
    if (setting.key == "model.d-k" || setting.key == "model.d-v")
      unsupported.back() += nearest.d_k == model.d_k ? " (it needs d-k)" : " (it needs d-model / heads)";
  }
  return unsupported;
}

bool Family::is_in_base_model(const std::string& their_tensor) const {
  return base_modules.contains(their_tensor.substr(0, their_tensor.find('.')));
}

std::vector<Family> all_families() {
  return {marian_family(), pegasus_family(), bart_family(),        mbart_family(),
          m2m100_family(), t5_family(),      gpt2_family(),        llama_family(),
          bert_family(),   roberta_family(), xlm_roberta_family(), distilbert_family()};
}

}  // namespace heddle
