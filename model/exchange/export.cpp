#include <fmt/ranges.h>

#include "io/data/training_record.hpp"
#include "model/exchange/exchange.hpp"
#include "model/exchange/exported.hpp"
#include "model/inference/loaded_model.hpp"

namespace heddle {

namespace {

constexpr const char* weights_file = "model.safetensors";

/// The files of the export that the folder holds, which its SentencePiece file and its family tell.
std::vector<std::string> files_of_export_in(const fs::path& folder) {
  std::vector<std::string> names;
  if (!fs::exists(folder / weights_file) || !fs::exists(folder / "config.json")) return names;
  names = {weights_file, "config.json"};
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

}  // namespace

bool is_file_of_an_export(const fs::path& file) {
  return std::ranges::count(files_of_export_in(file.parent_path()), file.filename().string()) > 0;
}

void publish_all(const std::deque<StagedFile>& drafts, bool replace) {
  for (const StagedFile& draft : drafts) {
    if (replace || !fs::exists(draft.target()) || fs::is_empty(draft.target()) ||
        FileDigest::of(draft.target()).checksum == FileDigest::of(draft.path()).checksum)
      continue;
    throw InputError("{} exists, and holds something else; give another --out, or --force to replace it",
                     draft.target().string());
  }
  for (const StagedFile& draft : drafts) draft.publish();
}

void require_expressible(const ModelConfig& model, std::vector<std::string> settings,
                         const std::string& family, const std::string& origin) {
  if (model.gated) settings.emplace_back("model.gated");
  for (const auto& [key, width] : {std::pair("d-k", model.d_k), std::pair("d-v", model.d_v)}) {
    if (width * model.heads == model.d_model) continue;
    settings.push_back(fmt::format("model.{} {} (it needs d-model / heads)", key, width));
  }
  if (settings.empty()) return;
  throw InputError("{} cannot be exported: a {} model has no way to express {}", origin, family,
                   fmt::join(settings, ", "));
}

void export_model(const StoredModel& stored, const fs::path& folder, bool replace) {
  const ModelConfig model = checked_config(stored);
  const auto as_theirs = model.has_source()                 ? as_marian
                         : model.kind == ModelKind::decoder ? as_gpt2
                                                            : as_bert;
  Exported exported = as_theirs(stored, model, Vocabulary(stored.header().vocabulary, stored.path()));
  if (const auto trained_on = training_record_from(stored.header().trained_on, stored.path())) {
    nlohmann::json& config = exported.json_files.at("config.json");
    config[trained_on_key] = nlohmann::json::parse(stored.header().trained_on);
    if (const auto& prefixes = trained_on->prefixes; prefixes.size() == 1 && !prefixes.front().empty())
      config["prefix"] = prefixes.front() + ' ';
  }
  for (const auto& [name, value] : exported.json_files) exported.other_files[name] = value.dump(2) + '\n';

  make_writable_folder(folder);
  std::deque<StagedFile> drafts;
  write_safetensors(drafts.emplace_back(folder / weights_file).path(), exported.shapes, exported.values_of);
  for (const auto& [name, bytes] : exported.other_files)
    write_file(drafts.emplace_back(folder / name).path(), bytes);
  const std::vector<std::string> earlier = files_of_export_in(folder);
  publish_all(drafts, replace);
  for (const std::string& name : earlier) {
    if (replace && name != weights_file && !exported.other_files.contains(name)) fs::remove(folder / name);
  }
}

}  // namespace heddle
