#include "model/core/config.hpp"

#include <limits>
#include <nlohmann/json.hpp>

#include "parallel/core/setting_values.hpp"

namespace heddle {

namespace {

OneOf<ModelKind> model_kinds() {
  using enum ModelKind;
  return {{{"encoder-decoder", encoder_decoder}, {"decoder", decoder}, {"encoder", encoder}}};
}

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
    model_field("vocabulary", shape, &C::vocabulary, Between<int64_t>{1, std::numeric_limits<int32_t>::max()},
                "rows of the embedding matrix, which the dataset decides", {.flag = false}),
    model_field("encoder-layers", shape, &C::encoder_layers, depths, "layers in the encoder; auto: model.layers",
                {.automatic = true}),
    model_field("decoder-layers", shape, &C::decoder_layers, depths, "layers in the decoder; auto: model.layers",
                {.automatic = true}),
    model_field("d-model", shape, &C::d_model, widths, "hidden size: the width of the embeddings and of every layer"),
    model_field("heads", shape, &C::heads, widths, "attention heads"),
    model_field("d-k", shape, &C::d_k, widths, "size of each head's queries and keys; auto: d-model / heads",
                {.automatic = true}),
    model_field("d-v", shape, &C::d_v, widths, "size of each head's values; auto: d-model / heads", {.automatic = true}),
    model_field("d-ff", shape, &C::d_ff, widths, "inner size of the feed-forward layers"),
    model_field("dropout", result, &C::dropout, dropouts, "dropout on the embeddings and on each sub-layer's output",
                {.stored_values = stored_dropouts}),
    model_field("attention-dropout", result, &C::attention_dropout, dropouts, "dropout on the attention probabilities",
                {.stored_values = stored_dropouts}),
    model_field("positions", shape, &C::positions,
                OneOf<Positions>{{{"sinusoidal", Positions::sinusoidal}, {"learned", Positions::learned}}},
                "the position embeddings"),
    model_field("max-positions", shape, &C::max_positions, widths,
                "number of learned position embeddings, and so the longest sequence that they allow"),
    model_field("norm", shape, &C::norm, OneOf<NormPlace>{{{"post", NormPlace::post}, {"pre", NormPlace::pre}}},
                "layer norm after each sub-layer (post-LN) or before it (pre-LN)"),
    model_field("activation", shape, &C::activation,
                OneOf<Activation>{{{"relu", Activation::relu}, {"gelu", Activation::gelu}, {"swish", Activation::swish}}},
                "activation function of the feed-forward layers"),
    model_field("gated", shape, &C::gated, Switch{},
                "gated feed-forward layers: SwiGLU with swish, GEGLU with gelu, ReGLU with relu", {.absent = false}),
    model_field("output-bias", shape, &C::output_bias, Switch{}, "add a bias to the logits", {.absent = false}),
    model_field("init", result, &C::initialization,
                OneOf<Initialization>{{{"glorot", Initialization::glorot}, {"depth-scaled", Initialization::depth_scaled}}},
                "weight initialisation; depth-scaled divides each sub-layer's output projection by the square root of "
                "its stack's sub-layers, as GPT-2 does", {.stored = false}),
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

double branch_gain(const ModelConfig& config, Side side) {
  if (config.initialization == Initialization::glorot) return 1;
  return 1 / std::sqrt((side == Side::target && config.has_source() ? 3 : 2) * config.layers(side));
}

void check_depths(const ModelConfig& config) {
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
  for (const auto& [count, what] :
       {std::pair(config.heads, "model.heads"), std::pair(config.d_ff, "model.d-ff"),
        std::pair(config.vocabulary, "the vocabulary")}) {
    if (shards <= count) continue;
    return fmt::format("parallel.tensor is {}, but {} is {}, and each rank needs at least one", shards, what,
                       count);
  }
  return std::nullopt;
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
    check_depths(config);
    return config;
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the model's settings cannot be read: {}", origin, error.what());
  }
}

}  // namespace heddle
