#include "model/families/published_model.hpp"

#include <fmt/ranges.h>

#include "io/runs/open_model.hpp"
#include "model/blocks/model_chunk.hpp"
#include "model/families/json_file.hpp"
#include "model/families/their_tensors.hpp"
#include "model/families/their_vocabulary.hpp"
#include "model/layers/positions.hpp"

namespace heddle {

using nlohmann::json;

namespace {

Family family_of(const json& config) {
  const std::string type = value_at(config, "model_type", "");
  std::vector<std::string> known;
  for (const Family& family : all_families()) {
    if (family.model_type == type) return family;
    known.push_back(family.model_type);
  }
  std::ranges::sort(known);
  throw InputError("model_type is '{}', and heddle imports {}", type, fmt::join(known, ", "));
}

std::vector<std::string> labels_of(const json& config) {
  const json names = value_at(config, "id2label", json::object());
  const int64_t count = names.empty() ? value_at(config, "num_labels", 2).get<int64_t>() : std::ssize(names);
  if (count < 1 || count > ModelConfig::most_width) throw InputError("num_labels is {}", count);
  std::vector<std::string> labels;
  for (int64_t i = 0; i < count; ++i) {
    const std::string id = std::to_string(i);
    if (!names.empty() && !names.contains(id)) throw InputError("id2label has no label for {}", i);
    const json name = names.value(id, json("LABEL_" + id));
    labels.push_back(name.is_string() ? name.get<std::string>() : name.dump());
  }
  return labels;
}

/// What a config.json says.
struct TheirConfig {
  Family family;
  ModelConfig model;  ///< with a language-model head, unless it names a classifier
  bool names_language_model = false;
  bool names_an_output_matrix = false;
  std::optional<int32_t> eos;
  std::vector<std::string> warnings;

  explicit TheirConfig(const json& config) : family(family_of(config)), model(family.read_config(config)) {
    config_key::only("quantization_config", nullptr).read(config, model);
    config_key::only("pruned_heads", json::object()).read(config, model);
    if (model.d_k == 0)
      throw InputError("the hidden size {} is no multiple of the {} heads", model.d_model, model.heads);
    read_head(config);
    read_token_ids(config);
  }

  void read_head(const json& config) {
    const json classes = value_at(config, "architectures", json::array());
    names_language_model = std::ranges::count(classes, json(family.language_model_class)) > 0;
    names_an_output_matrix = value_at(config, "tie_word_embeddings", true) == false;
    if (family.classifier_class.empty() || std::ranges::count(classes, json(family.classifier_class)) == 0)
      return;
    const std::vector<std::string> labels = labels_of(config);
    const std::string problem = value_at(config, "problem_type", "single_label_classification");
    if (labels.size() > 1 && problem != "single_label_classification") {
      warnings.push_back(fmt::format(
          "problem_type is {}, and heddle's classifiers choose one label, so its head is not used", problem));
      return;
    }
    model.head = HeadKind::classifier;
    model.labels = labels;
  }

  /// Where it names none of the model's tokens, or several, the tokenizer's EOS serves.
  void read_token_ids(const json& config) {
    if (model.kind == ModelKind::encoder) return;
    json id = config.value("eos_token_id", json(family.eos.value_or(no_token)));
    if (id.is_array() && id.size() == 1) id = json(id.front());
    if (id.is_number_integer() && Range{0, model.vocabulary}.contains(id)) eos = id.get<int32_t>();
    if (model.start_token < model.vocabulary) return;
    if (model.has_source())
      throw InputError("decoder_start_token_id is not one of the {} ids", model.vocabulary);
    warnings.push_back(
        fmt::format("bos_token_id is not one of the {} ids, so texts start with EOS", model.vocabulary));
    model.start_token = ModelConfig::eos_as_start;
  }
};

/// Refuses settings that are out of range or contradict each other.
void check_settings(ModelConfig model, const fs::path& file) {
  if (model.start_token == ModelConfig::eos_as_start) model.start_token = no_token;
  config_from_json_text(to_json_text(model), file);
}

/// Ties or unties the output matrix, and leaves out the head, or its bias, if the checkpoint does.
void fit_head(const TheirConfig& config, TheirTensors& theirs, ModelConfig& model) {
  const Family& family = config.family;
  const auto name = [&](const std::string& ours) { return their_name(family.tensors, model, ours).value(); };
  if (!family.unties_output) theirs.require_tied(name("embedding"), name("output/weight"));
  if (config.names_an_output_matrix && !theirs.has(name("output/weight"))) model.tied_output = false;
  if (model.tied_output) model.tied_output = theirs.tie(name("embedding"), name("output/weight"));
  if (model.has_source() && family.has_output_bias()) model.output_bias = theirs.has(name("output/bias"));
  const auto is_missing = [&](const TensorShard& weight) {
    return weight.name.starts_with("output/") && !theirs.has(name(weight.name));
  };
  if (model.head == HeadKind::language_model && !config.names_language_model &&
      std::ranges::any_of(weights_of(model), is_missing))
    model.head = HeadKind::none;
  if (model.head != HeadKind::language_model) model.output_bias = false;
}

/// To within bf16's rounding.
void require_sinusoids(const Family& family, const ModelConfig& model, TheirTensors& theirs) {
  for (const std::string& ours : family.sinusoids) {
    const std::string name = their_name(family.tensors, model, ours).value();
    if (!theirs.has(name)) continue;
    const std::array wanted{whole(ours, {model.max_positions, model.d_model})};
    const LazyTensor found =
        to_ours(family.tensors, model, wanted, std::bind_front(&TheirTensors::take, &theirs)).at(ours);
    if (are_equal(found, holding(found.shape, sinusoids(model.max_positions, model.d_model)), 0.01F))
      continue;
    throw InputError("{}: {} holds other positions than the sinusoids", theirs.files().front().string(),
                     name);
  }
}

bool is_zero(const LazyTensor& tensor) { return are_equal(tensor, filled(tensor.shape, 0)); }

/// Marian's models and heddle's exports end with a padding token, whose zero row starts the target, and which
/// is in no softmax. It is no token of ours.
void drop_padding_token(const fs::path& folder, const TheirConfig& config, ModelConfig& model,
                        LazyTensors& tensors) {
  if (!model.has_source() || model.start_token < 0) return;
  const int64_t last = model.vocabulary - 1;
  const bool is_masked = model.output_bias &&
                         tensors.at("output/bias").read({last, last + 1}, {0, 1}).front() < padding_logit / 2;
  if (!is_masked && !has_marian_tokenizer(folder)) return;
  const bool starts_from_zero =
      is_zero(rows_of(tensors.at("embedding"), {model.start_token, model.start_token + 1}));
  if (starts_from_zero) model.start_token = no_token;
  if (model.start_token == last || config.eos == last) return;
  if (!is_masked && !(starts_from_zero && marian_pieces(folder, model.vocabulary).back() == marian_padding))
    return;
  model.vocabulary = last;
  for (const char* name : {"embedding", "output/weight", "output/bias"}) {
    if (tensors.contains(name)) tensors[name] = rows_of(tensors[name], {0, last});
  }
}

/// transformers never trains an encoder-decoder's bias of the logits, so one of zeros is none.
void drop_zero_bias(const TheirConfig& config, ModelConfig& model, LazyTensors& tensors) {
  if (!model.has_source() || !model.output_bias || !is_zero(tensors.at("output/bias"))) return;
  if (model.vocabulary == config.model.vocabulary)
    tensors[spare_prefix + std::string("output/bias")] = tensors.at("output/bias");
  tensors.erase("output/bias");
  model.output_bias = false;
}

/// BERT's pooler has the name that a classifier's would.
void add_spare_tensors(const Family& family, const TheirTensors& theirs, LazyTensors& tensors) {
  for (const auto& [name, tensor] : theirs.spare()) {
    std::string kept = name;
    for (const char* ours : {"output/pooler/weight", "output/pooler/bias"}) {
      if (family.unused.contains(name) && their_name(family.tensors, family.settings, ours) == name)
        kept = ours;
    }
    tensors[spare_prefix + kept] = tensor;
  }
}

/// heddle writes what the tokenizer puts before a target, where transformers forces this token.
void check_forced_token(const ImportedFrom& origin, const Vocabulary& vocabulary,
                        std::vector<std::string>& warnings) {
  const json& settings = origin.generation_config.is_null() ? origin.config : origin.generation_config;
  const json forced = settings.value("forced_bos_token_id", json());
  const std::vector<int32_t>& before = vocabulary.target_specials().before;
  if (forced.is_null() || !origin.target_language.empty() || (!before.empty() && forced == before.front()))
    return;
  warnings.push_back(
      fmt::format("forced_bos_token_id is {}, but heddle begins a target as the tokenizer does, without that "
                  "token; if it is a language's, give import that --target-language",
                  forced.dump()));
}

StoredModel::Converted converted(LazyTensors tensors, std::vector<fs::path> files) {
  StoredModel::Converted source{.files = std::move(files)};
  for (const auto& [name, tensor] : tensors) source.weights.push_back(whole(name, tensor.shape));
  const auto all = std::make_shared<const LazyTensors>(std::move(tensors));
  source.read = [all](const TensorShard& shard, std::span<float> values) {
    for (const TensorShard& block : row_blocks(shard)) {
      std::ranges::copy(all->at(shard.name).read(block.rows, block.cols),
                        &values[(block.rows.begin - shard.rows.begin) * shard.cols.size()]);
    }
  };
  return source;
}

}  // namespace

StoredModel open_published(const fs::path& folder, const Languages& languages, bool warns) {
  const fs::path config_file = folder / "config.json";
  if (!fs::exists(config_file)) {
    throw InputError("{} is not a folder with a config.json; to import a model of the hub, download it first",
                     folder.string());
  }
  ImportedFrom origin{.config = read_json_object(config_file), .target_language = languages.target};
  if (const fs::path file = folder / "generation_config.json"; fs::exists(file))
    origin.generation_config = read_json_object(file);
  TheirConfig config = blaming(config_file, [&] { return TheirConfig(origin.config); });
  const Family& family = config.family;
  ModelConfig model = config.model;
  check_settings(model, config_file);

  TheirTensors theirs(folder, family);
  origin.has_prefix = theirs.has_prefix();
  fit_head(config, theirs, model);
  LazyTensors tensors =
      to_ours(family.tensors, model, weights_of(model), std::bind_front(&TheirTensors::take, &theirs));
  require_sinusoids(family, model, theirs);
  drop_padding_token(folder, config, model, tensors);
  drop_zero_bias(config, model, tensors);
  add_spare_tensors(family, theirs, tensors);

  const Vocabulary vocabulary =
      their_vocabulary(folder, config.model.vocabulary,
                       {static_cast<int32_t>(model.vocabulary), config.eos, model.kind == ModelKind::decoder,
                        languages.source, languages.target});
  if (model.start_token == ModelConfig::eos_as_start) model.start_token = vocabulary.eos();
  if (family.starts_with_last_token && vocabulary.is_imported())
    model.start_token = vocabulary.target_specials().after.back();
  if (model.has_source() && model.head == HeadKind::language_model)
    check_forced_token(origin, vocabulary, config.warnings);
  for (const std::string& warning : config.warnings) {
    if (warns) warn("{}: {}", config_file.string(), warning);
  }

  ModelHeader header{
      .settings = to_json_text(model),
      .vocabulary = vocabulary.bytes(),
      .trained_on = origin.config.contains(trained_on_key) ? origin.config[trained_on_key].dump() : "",
      .format_version = vocabulary.keeps_layout() ? 2 : 1,
      .imported_from = json(origin).dump()};
  return {folder, std::move(header), converted(std::move(tensors), theirs.files())};
}

StoredModel open_stored(const fs::path& path, bool warns) {
  return is_hugging_face_folder(path) ? open_published(path, {}, warns) : StoredModel(path);
}

StoredModel open_any_model(const fs::path& path) {
  return open_model(path, {.open = [](const fs::path& found) {
                      return is_hugging_face_folder(found) ? open_published(found)
                                                           : StoredModel::verified(found);
                    }});
}

}  // namespace heddle
