/// Writes a model as a Hugging Face folder, in the family that can express it.
#include "io/data/training_data_stats.hpp"
#include "io/storage/safetensors.hpp"
#include "model/exchange/exchange.hpp"
#include "model/exchange/family.hpp"
#include "model/inference/open_models.hpp"

namespace heddle {

namespace {

constexpr const char* weights_file = "model.safetensors";

/// The files of the export that the folder holds, which its SentencePiece file and its family tell.
std::vector<std::string> files_of_export_in(const fs::path& folder) {
  if (!fs::exists(folder / weights_file) || !fs::exists(folder / "config.json")) return {};
  std::vector<std::string> names{weights_file, "config.json"};
  if (fs::exists(folder / "source.spm")) {
    names.insert(names.end(), {"source.spm", "target.spm", "vocab.json", "tokenizer_config.json",
                               "generation_config.json"});
  }
  if (fs::exists(folder / "vocabulary.spm")) {
    names.insert(names.end(), {"vocabulary.spm", "tokenizer.json", "tokenizer_config.json"});
    if (read_file(folder / "config.json", 1 << 28).find(R"("gpt2")") != std::string::npos)
      names.emplace_back("generation_config.json");
  }
  return names;
}

ExportedFiles files_for(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary) {
  try {
    const Family family = family_for(model);
    ExportedFiles files{{{"model_type", family.model_type},
                         {"architectures", nlohmann::json::array({family.architecture})},
                         {"vocab_size", model.vocabulary},
                         {"tie_word_embeddings", true},
                         {"eos_token_id", vocabulary.eos()}},
                        apply_rules(family.tensors, stored, model)};
    files.config.update(family.config_of(model, vocabulary.eos()));
    family.complete(model, vocabulary, files);
    return files;
  } catch (const InputError& error) {
    throw InputError("{} cannot be exported: {}", stored.path().string(), error.what());
  }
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
  const ModelConfig model = checked_config(stored);
  ExportedFiles files = files_for(stored, model, Vocabulary(stored.header().vocabulary, stored.path()));
  if (const auto trained_on = data_stats_from(stored.header().trained_on, stored.path())) {
    files.config[trained_on_key] = nlohmann::json::parse(stored.header().trained_on);
    if (const auto& prefixes = trained_on->prefixes; prefixes.size() == 1 && !prefixes.front().empty())
      files.config["prefix"] = prefixes.front() + ' ';
  }
  files.json_files["config.json"] = files.config;
  for (const auto& [name, value] : files.json_files) files.other_files[name] = value.dump(2) + '\n';
  Shapes shapes;
  for (const auto& [name, tensor] : files.tensors) shapes[name] = tensor.shape;

  make_writable_folder(folder);
  std::deque<StagedFile> staged;
  write_safetensors(staged.emplace_back(folder / weights_file).path(), shapes,
                    [&](const std::string& name) { return files.tensors.at(name).values(); });
  for (const auto& [name, bytes] : files.other_files)
    write_file(staged.emplace_back(folder / name).path(), bytes);
  const std::vector<std::string> earlier = files_of_export_in(folder);
  publish_all(staged, replace);
  for (const std::string& name : earlier) {
    if (replace && name != weights_file && !files.other_files.contains(name)) fs::remove(folder / name);
  }
}

}  // namespace heddle
