#include "model/core/config.hpp"

#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "parallel/core/setting_values.hpp"

namespace heddle {

namespace {

OneOf<ModelKind> model_kinds() {
  using enum ModelKind;
  return {{{"encoder-decoder", encoder_decoder}, {"decoder", decoder}, {"encoder", encoder}}};
}

OneOf<BlockKind> block_kinds() {
  using enum BlockKind;
  return {{{"transformer", transformer}, {"lstm", lstm}, {"lstm-attention", lstm_attention}}};
}

OneOf<Activation> activations() {
  using enum Activation;
  return {{{"relu", relu}, {"gelu", gelu}, {"gelu-tanh", gelu_tanh}, {"swish", swish}}};
}

/// As a JSON array, since a label may hold any character.
struct Labels {
  static std::vector<std::string> parse(const std::string& text) { return nlohmann::json::parse(text); }
  static std::string show(const std::vector<std::string>& labels) { return nlohmann::json(labels).dump(); }
  static std::string placeholder() { return "JSON"; }
};

/// A field, and how model files hold it: model.d-model has the JSON key d_model.
struct ModelField : Field<ModelConfig> {
  bool has_flag;
  std::string json_key;  ///< empty if it is not stored
  nlohmann::json absent;
  std::function<nlohmann::json(const ModelConfig&)> to_json;
  std::function<void(ModelConfig&, const std::string&)> parse_stored;
};

template <class T, class Values>
struct FieldOptions {
  /// What a file without the key means, for ever, even if the default changes. This value is never written,
  /// so a new field changes no file that does not use it. Every new field that is stored needs one.
  std::optional<T> absent;
  std::optional<Values> stored_values;  ///< if files may hold more than the flag takes
  bool automatic = false;               ///< whether `resolve` fills it in unless it is given
  bool flag = true;
  bool stored = true;
};

template <class T, class Values>
ModelField model_field(std::string name, SettingRole role, T ModelConfig::*member, Values values,
                       const std::string& help, const FieldOptions<T, Values>& options = {}) {
  const auto as_json = [=](T value) -> nlohmann::json {
    if constexpr (std::is_enum_v<T>) return values.show(value);
    return value;
  };
  ModelField field{make_field<ModelConfig>("model." + name, role, member, values, help), options.flag};
  field.may_be_automatic = options.automatic;
  std::ranges::replace(name, '-', '_');
  if (options.stored) field.json_key = name;
  if (options.absent) field.absent = as_json(*options.absent);
  field.to_json = [=](const ModelConfig& config) { return as_json(config.*member); };
  field.parse_stored =
      make_field<ModelConfig>("", role, member, options.stored_values.value_or(values), "").parse;
  return field;
}

// clang-format off
const std::vector<ModelField>& model_fields() {
  using enum SettingRole;
  using C = ModelConfig;
  constexpr Between<int64_t> depths{0, C::most_layers};
  constexpr Between<int64_t> widths{1, C::most_width};
  constexpr Between dropouts{0.0, 0.99};
  constexpr Between stored_dropouts{0.0, 1.0};
  static const std::vector<ModelField> fields = row_for_each_field<ModelConfig>({
    model_field("kind", shape, &C::kind, model_kinds(),
                "which stacks the model has: both (translation, T5), the decoder alone (GPT) or the encoder alone (BERT)",
                {.absent = ModelKind::encoder_decoder}),
    model_field("block", shape, &C::block, block_kinds(),
                "what a layer is: the Transformer's, an LSTM (--config rnn), or an LSTM that is bidirectional in the encoder and has "
                "additive attention in the decoder (--config rnn-attention)", {.absent = BlockKind::transformer}),
    model_field("vocabulary", shape, &C::vocabulary, Between<int64_t>{1, std::numeric_limits<int32_t>::max()},
                "rows of the embedding matrix, which the dataset decides", {.flag = false}),
    model_field("encoder-layers", shape, &C::encoder_layers, depths, "layers in the encoder; auto: model.layers",
                {.automatic = true}),
    model_field("decoder-layers", shape, &C::decoder_layers, depths, "layers in the decoder; auto: model.layers",
                {.automatic = true}),
    model_field("d-model", shape, &C::d_model, widths, "hidden size: the width of the embeddings and of every layer"),
    model_field("heads", shape, &C::heads, widths, "attention heads"),
    model_field("kv-heads", shape, &C::kv_heads, NumberOr<int64_t>{{0, C::most_width}, {{{"heads", 0}}}},
                "key and value heads; fewer than model.heads is grouped-query attention", {.absent = 0}),
    model_field("d-k", shape, &C::d_k, widths, "size of each head's queries and keys; auto: d-model / heads",
                {.automatic = true}),
    model_field("d-v", shape, &C::d_v, widths, "size of each head's values; auto: d-model / heads", {.automatic = true}),
    model_field("d-ff", shape, &C::d_ff, widths, "inner size of the feed-forward layers"),
    model_field("dropout", result, &C::dropout, dropouts, "dropout on the embeddings and on each sub-layer's output",
                {.stored_values = stored_dropouts}),
    model_field("attention-dropout", result, &C::attention_dropout, dropouts, "dropout on the attention probabilities",
                {.stored_values = stored_dropouts}),
    model_field("activation-dropout", result, &C::activation_dropout, dropouts,
                "dropout on the hidden features of the feed-forward layers", {.absent = 0}),
    model_field("final-dropout", result, &C::final_dropout, dropouts, "dropout on the output of each stack, as in T5",
                {.absent = 0}),
    model_field("positions", shape, &C::positions,
                OneOf<Positions>{{{"sinusoidal", Positions::sinusoidal}, {"learned", Positions::learned},
                                  {"rotary", Positions::rotary}, {"relative", Positions::relative},
                                  {"fairseq", Positions::fairseq}, {"none", Positions::none}}},
                "how positions are encoded: sinusoidal or learned embeddings, RoPE, T5's relative bias, fairseq's sinusoids, or not at all"),
    model_field("max-positions", shape, &C::max_positions, widths,
                "number of learned position embeddings, and so the longest sequence that they allow"),
    model_field("position-offset", shape, &C::position_offset, Between<int64_t>{0, 1000},
                "rows of the position embeddings that come before the first position's: 2 in BART and RoBERTa", {.absent = 0}),
    model_field("rotary-base", result, &C::rotary_base, Between{1.0, 1e12}, "the base of RoPE's wavelengths, or theta",
                {.absent = 10000}),
    model_field("rotary-stretch", result, &C::rotary_stretch, Between{1.0, 1e4},
                "Llama 3's RoPE scaling: the factor for wavelengths longer than model.rotary-context", {.absent = 1}),
    model_field("rotary-context", result, &C::rotary_context, widths,
                "the context before RoPE was stretched; wavelengths under a quarter of it stay as they are", {.absent = 8192}),
    model_field("relative-buckets", shape, &C::relative_buckets, Between<int64_t>{4, 1024},
                "buckets of distances that each have a relative bias", {.absent = 32}),
    model_field("relative-distance", shape, &C::relative_distance, Between<int64_t>{2, 4096},
                "the distance from which on all share the last bucket", {.absent = 128}),
    model_field("token-types", shape, &C::token_types, Between<int64_t>{0, 1000},
                "an encoder's token type embeddings, which tell the two texts of a pair apart", {.absent = 0}),
    model_field("start-token", shape, &C::start_token,
                NumberOr<int64_t>{{no_token, std::numeric_limits<int32_t>::max()}, {{{"none", no_token}, {"eos", C::eos_as_start}}}},
                "the id that the decoder reads first; none is a zero vector. With rotary, relative or no positions the default is eos", {.absent = no_token}),
    model_field("embedding-scale", shape, &C::embedding_scale, NumberOr<double>{{0, 1e4}, {{{"sqrt", 0}}}},
                "factor on the token embeddings; sqrt: the square root of d-model", {.absent = 0}),
    model_field("attention-scale", shape, &C::attention_scale, NumberOr<double>{{0, 1e4}, {{{"rsqrt", 0}}}},
                "factor on the attention scores; rsqrt: one over the square root of d-k", {.absent = 0}),
    model_field("logit-scale", shape, &C::logit_scale, NumberOr<double>{{0, 1e4}, {{{"rsqrt", 0}}}},
                "factor on the last hidden states before the logits; rsqrt: one over the square root of d-model", {.absent = 1}),
    model_field("embedding-norm", shape, &C::embedding_norm, Switch{},
                "a norm on the embeddings, before their dropout; without it, an encoder-only model has one after it",
                {.absent = false}),
    model_field("norm-type", shape, &C::norm_type, OneOf<NormType>{{{"layer", NormType::layer}, {"rms", NormType::rms}}},
                "LayerNorm or RMSNorm", {.absent = NormType::layer}),
    model_field("norm-epsilon", result, &C::norm_epsilon, Between{1e-20, 1.0}, "added to the variance in each norm",
                {.absent = 1e-5}),
    model_field("norm", shape, &C::norm, OneOf<NormPlace>{{{"post", NormPlace::post}, {"pre", NormPlace::pre}}},
                "layer norm after each sub-layer (post-LN) or before it (pre-LN)"),
    model_field("activation", shape, &C::activation, activations(),
                "activation function of the feed-forward layers; gelu-tanh is GPT-2's approximation of GELU"),
    model_field("gated", shape, &C::gated, Switch{},
                "gated feed-forward layers: SwiGLU with swish, GEGLU with gelu, ReGLU with relu", {.absent = false}),
    model_field("output-bias", shape, &C::output_bias, Switch{}, "add a bias to the logits", {.absent = false}),
    model_field("linear-bias", shape, &C::linear_bias, Switch{}, "biases in the linear layers of attention and feed-forward",
                {.absent = true}),
    model_field("tied-output", shape, &C::tied_output, Switch{}, "take the logits with the embedding matrix",
                {.absent = true}),
    model_field("head", shape, &C::head,
                OneOf<HeadKind>{{{"language-model", HeadKind::language_model}, {"classifier", HeadKind::classifier},
                                 {"none", HeadKind::none}}},
                "what follows the last layer, which the dataset decides", {.absent = HeadKind::language_model, .flag = false}),
    model_field("labels", shape, &C::labels, Labels{}, "a classifier's labels, which the dataset decides",
                {.absent = std::vector<std::string>(), .flag = false}),
    model_field("pooler-activation", shape, &C::pooler_activation,
                OneOf<Activation>{{{"tanh", Activation::tanh}, {"relu", Activation::relu}}},
                "activation function of the dense layer before a classifier's logits", {.absent = Activation::tanh}),
    model_field("init", result, &C::initialization,
                OneOf<Initialization>{{{"glorot", Initialization::glorot}, {"depth-scaled", Initialization::depth_scaled}}},
                "weight initialisation; depth-scaled divides each sub-layer's output projection by the square root of "
                "its stack's sub-layers, as GPT-2 does", {.stored = false}),
    model_field("parametrization", shape, &C::parametrization,
                OneOf<Parametrization>{{{"standard", Parametrization::standard}, {"mup", Parametrization::mup}}},
                "mup: muP for width and CompleteP for depth, so that settings tuned at the base shape suit any size",
                {.absent = Parametrization::standard}),
    model_field("base-d-model", shape, &C::base_d_model, widths, "the width at which mup equals standard", {.absent = 256}),
    model_field("base-layers", result, &C::base_layers, Between<int64_t>{1, C::most_layers},
                "the layers in each stack at which mup equals standard", {.absent = 2}),
    model_field("base-d-k", shape, &C::base_d_k, NumberOr<int64_t>{{0, C::most_width}, {{{"d-k", 0}}}},
                "the head size at which mup equals standard; set it if wider models have larger heads, and not more", {.absent = 0}),
  });
  return fields;
}
// clang-format on

/// A value must be just what heddle would write: a name that it only nearly knows could mean another model.
void read_stored(ModelConfig& config, const std::string& key, const nlohmann::json& value) {
  const auto field = std::ranges::find(model_fields(), key, &ModelField::json_key);
  if (!key.empty() && field != model_fields().end()) {
    try {
      field->parse_stored(config, value.is_string()   ? value.get<std::string>()
                                  : value.is_number() ? fmt::format("{}", value.get<double>())
                                                      : value.dump());
      if (field->to_json(config) == value) return;
    } catch (const InputError& error) {
      if (field->to_json(config).is_number()) throw InputError("the setting {}: {}", key, error.what());
    }
  }
  throw InputError("this version of heddle does not know the setting {} = {}", key, value.dump());
}

/// A setting that LSTMs would ignore must keep its default.
void check_recurrent(const ModelConfig& config) {
  const std::string block = name_of(config.block);
  if (!config.has_source())
    throw InputError("model.block {} is an encoder-decoder, but model.kind is {}", block,
                     name_of(config.kind));
  const bool positions_in_attention =
      config.positions == Positions::rotary || config.positions == Positions::relative;
  for (const SettingDifference& setting : settings_that_differ(config, {})) {
    if (ignores(config, setting.key) || (setting.key == "model.positions" && positions_in_attention)) {
      throw InputError(
          "{} {} is for Transformers, and model.block is {}; leave it out, and any config that sets it",
          setting.key, setting.first, block);
    }
  }
}

}  // namespace

std::vector<Field<ModelConfig>> model_flags() {
  std::vector<Field<ModelConfig>> flags;
  for (const ModelField& field : model_fields()) {
    if (field.has_flag) flags.push_back(field);
  }
  return flags;
}

std::vector<SettingDifference> settings_that_differ(const ModelConfig& first, const ModelConfig& second) {
  return fields_that_differ(model_fields(), first, second);
}

std::string name_of(ModelKind kind) { return model_kinds().show(kind); }

std::string name_of(BlockKind block) { return block_kinds().show(block); }

double branch_gain(const ModelConfig& config, Side side) {
  if (config.initialization == Initialization::glorot) return 1;
  return 1 / std::sqrt((side == Side::target && config.has_source() ? 3 : 2) * config.reference_layers(side));
}

ModelConfig in_standard_parametrization(ModelConfig config) {
  const ModelConfig own = config;
  const ModelConfig plain;
  config.parametrization = plain.parametrization;
  config.base_d_model = plain.base_d_model;
  config.base_layers = plain.base_layers;
  config.base_d_k = plain.base_d_k;
  if (config.embedding_factor() != own.embedding_factor()) config.embedding_scale = own.embedding_factor();
  if (config.logit_factor() != own.logit_factor()) config.logit_scale = own.logit_factor();
  if (config.attention_factor() != own.attention_factor()) config.attention_scale = own.attention_factor();
  return config;
}

bool ignores(const ModelConfig& config, const std::string& key) {
  static const std::set<std::string> of_transformers{"model.heads",
                                                     "model.kv-heads",
                                                     "model.d-k",
                                                     "model.d-v",
                                                     "model.d-ff",
                                                     "model.attention-dropout",
                                                     "model.activation-dropout",
                                                     "model.attention-scale",
                                                     "model.activation",
                                                     "model.gated",
                                                     "model.linear-bias",
                                                     "model.init",
                                                     "model.parametrization"};
  return config.is_recurrent() && of_transformers.contains(key);
}

void check_model(const ModelConfig& config) {
  if (config.is_recurrent()) check_recurrent(config);
  if (config.heads % config.key_heads() != 0) {
    throw InputError("model.heads {} is no multiple of model.kv-heads {}; change one", config.heads,
                     config.kv_heads);
  }
  if (config.positions == Positions::rotary && config.d_k % 2 != 0) {
    throw InputError("rotary positions turn pairs of features, but model.d-k is {}; make it even",
                     config.d_k);
  }
  if (config.positions == Positions::relative && 2 * config.relative_distance <= config.relative_buckets) {
    throw InputError(
        "model.relative-distance is {}, and must be more than half of model.relative-buckets, {}",
        config.relative_distance, config.relative_buckets);
  }
  if (config.start_token >= config.vocabulary) {
    throw InputError("model.start-token is {}, but the vocabulary's last id is {}", config.start_token,
                     config.vocabulary - 1);
  }
  for (const auto& [stack, depth, without] :
       {std::tuple("encoder", config.encoder_layers, ModelKind::decoder),
        {"decoder", config.decoder_layers, ModelKind::encoder}}) {
    if ((depth == 0) == (config.kind == without)) continue;
    throw InputError("model.{0}-layers is {1}, but model.kind {2} needs {3}; the kind with no {0} is {4}",
                     stack, depth, name_of(config.kind),
                     depth > 0 ? "0" : fmt::format("from 1 to {}", ModelConfig::most_layers),
                     name_of(without));
  }
}

std::optional<std::string> too_many_shards(const ModelConfig& config, int shards) {
  if (config.is_recurrent() && shards > 1) {
    return fmt::format(
        "parallel.tensor is {}, but model.block {} has no tensor parallelism; use data or pipeline "
        "parallelism",
        shards, name_of(config.block));
  }
  for (const auto& [count, what] :
       {std::pair(config.heads, "model.heads"), std::pair(config.d_ff, "model.d-ff"),
        std::pair(config.vocabulary, "the vocabulary")}) {
    if (shards <= count) continue;
    return fmt::format("parallel.tensor is {}, but {} is {}, and each rank needs at least one", shards, what,
                       count);
  }
  return std::nullopt;
}

void check_runs_on_gpus(const ModelConfig& config) {
  if (config.is_recurrent())
    throw InputError(
        "model.block {} runs only on CPUs, and not on GPUs; give --device cpu, and ask for no GPU",
        name_of(config.block));
}

std::string to_json_text(const ModelConfig& config) {
  nlohmann::json stored;
  for (const ModelField& field : model_fields()) {
    const nlohmann::json value = field.to_json(config);
    if (!field.json_key.empty() && value != field.absent) stored[field.json_key] = value;
  }
  return stored.dump();
}

ModelConfig config_from_json_text(const std::string& text, const std::string& origin) {
  try {
    auto stored = nlohmann::json::parse(text).get<nlohmann::json::object_t>();
    for (const ModelField& field : model_fields()) {
      if (field.json_key.empty() || stored.contains(field.json_key)) continue;
      if (field.absent.is_null()) throw InputError("the setting {} is missing", field.json_key);
      stored[field.json_key] = field.absent;
    }
    ModelConfig config;
    for (const auto& [key, value] : stored) read_stored(config, key, value);
    check_model(config);
    return config;
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the model's settings cannot be read: {}", origin, error.what());
  }
}

}  // namespace heddle
