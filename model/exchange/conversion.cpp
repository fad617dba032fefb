#include "model/exchange/conversion.hpp"

#include <fmt/ranges.h>

#include "model/families/published_model.hpp"
#include "model/families/their_vocabulary.hpp"
#include "model/layers/positions.hpp"

namespace heddle {

namespace {

/// The norm whose output the logits are taken from.
std::string last_norm_of(const ModelConfig& config) {
  if (config.has_masked_lm_head()) return "output/transform/norm/";
  if (config.norm == NormPlace::pre) return "decoder/norm/";
  return fmt::format("decoder/{}/feed_forward/norm/", config.decoder_layers - 1);
}

/// The embedding matrix takes on one factor. The last norm takes on the other, and makes up for a tied
/// matrix.
void fold_scales(LazyModel& model, const ModelConfig& wanted) {
  auto& [config, tensors] = model;
  const double on_embeddings = config.embedding_factor() / wanted.embedding_factor();
  const double on_states =
      config.logit_factor() / wanted.logit_factor() / (config.tied_output ? on_embeddings : 1);
  config.embedding_scale = wanted.embedding_scale;
  config.logit_scale = wanted.logit_scale;
  for (auto& [name, tensor] : tensors) {
    if (name == "embedding" && on_embeddings != 1) tensor = scaled(tensor, on_embeddings);
    if (config.head == HeadKind::language_model && on_states != 1 && name.starts_with(last_norm_of(config)))
      tensor = scaled(tensor, on_states);
  }
}

/// The queries make up for the family's factor on the attention scores.
void fold_attention_scale(LazyModel& model, double wanted_scale) {
  auto& [config, tensors] = model;
  const double own_factor = config.attention_factor();
  config.attention_scale = wanted_scale;
  const double on_queries = own_factor / config.attention_factor();
  for (auto& [name, tensor] : tensors) {
    if (on_queries != 1 && name.find("_attention/query/") != std::string::npos)
      tensor = scaled(tensor, on_queries);
  }
}

/// Sinusoids become learned positions, and these begin at the family's row.
void store_positions(LazyModel& model, int64_t offset) {
  auto& [config, tensors] = model;
  const bool is_learned = config.positions == Positions::learned;
  if (is_learned ? config.position_offset == offset : config.positions != Positions::sinusoidal) return;
  for (const Side side : {Side::source, Side::target}) {
    if (config.layers(side) == 0) continue;
    LazyTensor& positions = tensors[config.stack(side) + "/positions"];
    positions = stacked(
        {filled({offset, config.d_model}, 0),
         is_learned ? rows_of(positions, Range{0, config.max_positions}.shifted(config.position_offset))
                    : holding({config.max_positions, config.d_model},
                              sinusoids(config.max_positions, config.d_model))});
  }
  config.positions = Positions::learned;
  config.position_offset = offset;
}

/// Our text starts behind a zero vector and theirs behind EOS, whose row the first position subtracts again.
void start_with_eos(LazyModel& model, int32_t eos) {
  LazyTensor& positions = model.tensors.at("decoder/positions");
  std::vector<float> first = positions.read({0, 1}, positions.cols());
  std::ranges::transform(first, model.tensors.at("embedding").read({eos, eos + 1}, positions.cols()),
                         first.begin(), std::minus());
  positions =
      stacked({holding({1, model.config.d_model}, first), rows_of(positions, {1, positions.shape.front()})});
  model.config.start_token = eos;
}

/// Its zero row is the vector that a target starts with, unless the model has a start token.
void add_padding_token(LazyModel& model) {
  auto& [config, tensors] = model;
  for (const char* name : {"embedding", "output/weight"}) {
    if (tensors.contains(name)) tensors[name] = stacked({tensors[name], filled({1, config.d_model}, 0)});
  }
  if (config.head == HeadKind::language_model) {
    LazyTensor& bias = tensors.try_emplace("output/bias", filled({config.vocabulary}, 0)).first->second;
    bias = stacked({bias, filled({1}, padding_logit)});
    config.output_bias = true;
  }
  if (config.start_token == no_token) config.start_token = config.vocabulary;
  ++config.vocabulary;
}

/// Marian's tokenizer needs one, and so does a model that starts from a zero vector.
bool lacks_padding_token(const ModelConfig& config, const Vocabulary& vocabulary) {
  if (config.start_token == no_token) return true;
  const std::optional<int32_t> padding = vocabulary.find(marian_padding);
  return !vocabulary.is_imported() && (!padding || vocabulary.is_text(*padding));
}

Conversion convert_to(const Family& family, const LazyModel& original, const Vocabulary& vocabulary) {
  Conversion conversion{family, original};
  LazyModel& model = conversion.model;
  ModelConfig& config = model.config = in_standard_parametrization(original.config);
  const ModelConfig wanted = family.nearest_to(config);
  fold_scales(model, wanted);
  fold_attention_scale(model, wanted.attention_scale);
  if (wanted.positions == Positions::learned) store_positions(model, wanted.position_offset);
  if (config.token_types == 0 && wanted.token_types > 0) {
    config.token_types = wanted.token_types;
    model.tensors["encoder/token_types"] = filled({config.token_types, config.d_model}, 0);
  }
  if (config.kind == ModelKind::decoder && config.start_token == no_token &&
      config.positions == Positions::learned && !vocabulary.is_imported())
    start_with_eos(model, vocabulary.eos());
  conversion.has_padding_token =
      config.has_source() && family.has_output_bias() && lacks_padding_token(config, vocabulary);
  if (conversion.has_padding_token) add_padding_token(model);
  return conversion;
}

}  // namespace

Conversion convert(const LazyModel& model, const Vocabulary& vocabulary, const std::string& preferred_type) {
  if (model.config.is_recurrent())
    throw InputError("model.block {} has no class in transformers", name_of(model.config.block));
  std::vector<Family> families = all_families();
  std::stable_partition(families.begin(), families.end(),
                        [&](const Family& family) { return family.model_type == preferred_type; });
  std::string nearest;
  std::vector<std::string> fewest;
  for (const Family& family : families) {
    if (family.settings.kind != model.config.kind) continue;
    if (family.needs_padding_token && family.model_type != preferred_type) continue;
    Conversion conversion = convert_to(family, model, vocabulary);
    const std::vector<std::string> settings = family.unsupported_settings(conversion.model.config);
    if (settings.empty()) return conversion;
    if (!fewest.empty() && fewest.size() <= settings.size()) continue;
    nearest = family.name;
    fewest = settings;
  }
  throw InputError("a {} model has no way to express {}", nearest, fmt::join(fewest, ", "));
}

}  // namespace heddle
