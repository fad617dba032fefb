/// Writes a model as a Hugging Face folder, in the family that can express it.
#include <cstring>

#include "io/data/training_data_stats.hpp"
#include "io/storage/safetensors.hpp"
#include "io/text/tokenizer_files.hpp"
#include "model/exchange/conversion.hpp"
#include "model/exchange/exchange.hpp"
#include "model/exchange/exported_tokenizer.hpp"
#include "model/families/their_vocabulary.hpp"
#include "model/inference/open_models.hpp"
#include "model/layers/positions.hpp"

namespace heddle {

namespace {

using nlohmann::json;

constexpr const char* weights_file = "model.safetensors";
constexpr const char* generation_file = "generation_config.json";

/// The files of the export that the folder holds, which its tokenizer tells.
std::vector<std::string> files_of_export_in(const fs::path& folder) {
  if (!fs::exists(folder / weights_file) || !fs::exists(folder / "config.json")) return {};
  std::vector<std::string> names{weights_file, "config.json", generation_file, "tokenizer_config.json"};
  if (has_marian_tokenizer(folder)) {
    names.insert(names.end(), {"source.spm", "target.spm", "vocab.json"});
  } else if (fs::exists(folder / own_vocabulary_file)) {
    names.insert(names.end(), {own_vocabulary_file, "tokenizer.json"});
  } else {
    names.insert(names.end(), TokenizerFiles::names.begin(), TokenizerFiles::names.end());
  }
  return names;
}

/// A model on its way out.
struct Export {
  Vocabulary vocabulary;
  LazyModel original;
  LazyTensors spare;  ///< without the prefix in their names
  ImportedFrom origin;
  Conversion conversion;
  /// Whether it is still the model that was imported, and so keeps its class, even one of another task.
  bool is_untrained = false;

  explicit Export(const StoredModel& stored) : vocabulary(stored.header().vocabulary, stored.path()) {
    original.config = checked_config(stored);
    for (const TensorShard& weight : stored.weights()) {
      LazyTensor& tensor = is_spare(weight.name) ? spare[weight.name.substr(std::strlen(spare_prefix))]
                                                 : original.tensors[weight.name];
      tensor = {weight.shape, [&stored, weight](Range rows, Range cols) {
                  std::vector<float> values(rows.size() * cols.size());
                  stored.read({weight.name, weight.shape, rows, cols}, values);
                  return values;
                }};
    }
    try {
      if (const std::string& text = stored.header().imported_from; !text.empty()) origin = json::parse(text);
      conversion = convert(original, vocabulary, origin.config.value("model_type", ""));
    } catch (const InputError& error) {
      throw InputError("{} cannot be exported: {}", stored.path().string(), error.what());
    } catch (const json::exception& error) {
      throw InputError("{}: the attribute imported_from is damaged: {}", stored.path().string(),
                       error.what());
    }
    if (origin.config.value("model_type", "") != conversion.family.model_type) origin = {};
    is_untrained = stored.step() == 0 && !origin.config.empty();
  }
};

LazyTensors tensors_of(const Export& what, const json& config) {
  const Family& family = what.conversion.family;
  auto [model, ours] = what.conversion.model;
  const bool is_language_model = model.head == HeadKind::language_model;
  LazyTensors theirs;
  for (const auto& [name, tensor] : what.spare)
    (name.starts_with("output/") ? ours : theirs).emplace(name, tensor);
  if (is_language_model && family.has_output_bias() && !what.is_untrained)
    ours.try_emplace("output/bias", filled({model.vocabulary}, 0));
  const bool claims_a_tie = config.value("tie_word_embeddings", true);
  if (is_language_model && !claims_a_tie) ours.try_emplace("output/weight", ours.at("embedding"));
  for (const std::string& name : family.sinusoids) {
    if (!family.saves_sinusoids) continue;
    const int64_t count = config.at("max_position_embeddings");
    ours[name] = holding({count, model.d_model}, sinusoids(count, model.d_model));
  }
  theirs.merge(to_theirs(family.tensors, model, ours));
  for (const auto& [name, copies] : family.copies) {
    if (claims_a_tie || !family.unties_copies || !theirs.contains(name)) continue;
    for (const std::string& copy : copies) theirs[copy] = theirs[name];
  }

  const bool has_prefix =
      what.is_untrained ? what.origin.has_prefix : !is_language_model || family.prefixes_language_model;
  LazyTensors named;
  for (const auto& [name, tensor] : theirs)
    named[has_prefix && family.is_in_base_model(name) ? family.prefix + name : name] = tensor;
  return named;
}

void describe_head(const Export& what, json& config) {
  const Family& family = what.conversion.family;
  const ModelConfig& model = what.conversion.model.config;
  for (const char* key : {"id2label", "label2id", "num_labels", "_num_labels", "problem_type",
                          "finetuning_task", "sbert_ce_default_activation_function"})
    config.erase(key);
  const bool classifies = model.head == HeadKind::classifier;
  config["architectures"] = json::array({classifies ? family.classifier_class : family.language_model_class});
  if (!classifies) return;
  for (size_t id = 0; id < model.labels.size(); ++id) {
    config["id2label"][std::to_string(id)] = model.labels[id];
    config["label2id"][model.labels[id]] = id;
  }
  // A decoder's classifier finds the last token of each text in a batch by the padding.
  if (model.kind == ModelKind::decoder && config.value("pad_token_id", json()).is_null())
    config["pad_token_id"] = what.vocabulary.eos();
}

json config_of(const Export& what) {
  ModelConfig model = what.conversion.model.config;
  if (model.positions == Positions::sinusoidal && what.origin.config.empty())
    model.max_positions = std::max(model.max_positions, ModelConfig().max_positions);
  json config = what.origin.config;
  if (config.erase(trained_on_key) > 0) config.erase("prefix");
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (config.contains(key)) config[key] = "float32";
  }
  if (config.empty() || (model.kind != ModelKind::encoder && !config.contains("eos_token_id")))
    config["eos_token_id"] = what.vocabulary.eos();
  what.conversion.family.write_config(model, config);
  if (!what.is_untrained) describe_head(what, config);
  return config;
}

/// An imported tokenizer's files may leave that to the model_type of the folder that they came from.
std::string tokenizer_class_of(const Vocabulary& vocabulary) {
  std::string name = TokenizerFiles::unpack(vocabulary.bytes()).tokenizer_class;
  for (const Family& family : all_families()) {
    if (family.model_type == name) return family.tokenizer_class;
  }
  return name;
}

/// Its files stay as they were. transformers is told to write the tokens that begin each target.
void add_imported_tokenizer(const Export& what, ExportedFiles& files) {
  files.other_files = what.vocabulary.imported_files();
  const ModelConfig& model = what.conversion.model.config;
  if (what.origin.config.empty()) files.config["tokenizer_class"] = tokenizer_class_of(what.vocabulary);
  if (what.conversion.has_padding_token) files.config["pad_token_id"] = model.vocabulary - 1;
  json generation = what.origin.generation_config;
  if (model.has_source() && (!what.is_untrained || !what.origin.target_language.empty())) {
    const std::vector<int32_t>& before = what.vocabulary.target_specials().before;
    generation["decoder_start_token_id"] = model.start_token;
    if (!before.empty()) generation["forced_bos_token_id"] = before.front();
    for (const char* key : {"eos_token_id", "pad_token_id"}) {
      if (!generation.contains(key) && files.config.contains(key)) generation[key] = files.config[key];
    }
  }
  if (!generation.is_null()) files.json_files[generation_file] = generation;
}

ExportedFiles files_of(const Export& what) {
  ExportedFiles files{config_of(what)};
  const auto& [family, converted, has_padding_token] = what.conversion;
  ModelConfig model = converted.config;
  if (what.vocabulary.is_imported()) {
    add_imported_tokenizer(what, files);
  } else if (model.has_source() && family.has_output_bias()) {
    add_marian_tokenizer(what.vocabulary, model, files);
    if (what.original.config.start_token != no_token && model.positions == Positions::sinusoidal)
      warn(
          "CTranslate2 does not read the start token of a {} model, so only transformers gives heddle's "
          "results",
          family.name);
  } else {
    model.token_types = what.original.config.token_types;
    add_tokenizer_json(what.vocabulary, model, files);
  }
  if (model.head != HeadKind::language_model) files.json_files.erase(generation_file);
  return files;
}

}  // namespace

bool is_file_of_an_export(const fs::path& file) {
  return std::ranges::count(files_of_export_in(file.parent_path()), file.filename().string()) > 0;
}

void publish_all(const std::deque<StagedFile>& staged, bool replace) {
  for (const StagedFile& file : staged) {
    if (replace || !fs::exists(file.target()) || fs::is_empty(file.target()) ||
        FileDigest::of(file.target()).checksum == FileDigest::of(file.path()).checksum)
      continue;
    throw InputError("{} exists, and holds something else; give another --out, or --force to replace it",
                     file.target().string());
  }
  for (const StagedFile& file : staged) file.publish();
}

void export_model(const StoredModel& stored, const fs::path& folder, bool replace) {
  const Export what(stored);
  ExportedFiles files = files_of(what);
  const LazyTensors tensors = tensors_of(what, files.config);
  if (const auto trained_on = data_stats_from(stored.header().trained_on, stored.path())) {
    files.config[trained_on_key] = nlohmann::json::parse(stored.header().trained_on);
    if (const auto& prefixes = trained_on->prefixes; prefixes.size() == 1 && !prefixes.front().empty())
      files.config["prefix"] = prefixes.front() + ' ';
  }
  files.json_files["config.json"] = files.config;
  for (const auto& [name, value] : files.json_files) files.other_files[name] = value.dump(2) + '\n';
  Shapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape;

  make_writable_folder(folder);
  std::deque<StagedFile> staged;
  write_safetensors(staged.emplace_back(folder / weights_file).path(), shapes,
                    [&](const std::string& name, Range rows) {
                      return tensors.at(name).read(rows, tensors.at(name).cols());
                    });
  for (const auto& [name, bytes] : files.other_files)
    write_file(staged.emplace_back(folder / name).path(), bytes);
  const std::vector<std::string> earlier = files_of_export_in(folder);
  publish_all(staged, replace);
  for (const std::string& name : earlier) {
    if (replace && name != weights_file && !files.other_files.contains(name)) fs::remove(folder / name);
  }
}

}  // namespace heddle
