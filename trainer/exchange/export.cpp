#include <fmt/ranges.h>

#include "trainer/decoding/loaded_model.hpp"
#include "trainer/exchange/exchange.hpp"
#include "trainer/exchange/exported.hpp"

namespace heddle {

void publish_all(const std::deque<Draft>& drafts, bool replace) {
  for (const Draft& draft : drafts) {
    if (replace || !fs::exists(draft.target()) ||
        Stamp::of(draft.target()).checksum == Stamp::of(draft.path()).checksum)
      continue;
    throw InputError("{} exists, and holds something else; give another --out, or --force to replace it",
                     draft.target().string());
  }
  for (const Draft& draft : drafts) draft.publish();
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
  for (const auto& [name, value] : exported.json_files) exported.other_files[name] = value.dump(2) + '\n';

  make_writable_folder(folder);
  std::deque<Draft> drafts;
  write_safetensors(drafts.emplace_back(folder / "model.safetensors").path(), exported.shapes,
                    exported.values_of);
  for (const auto& [name, bytes] : exported.other_files) {
    File(drafts.emplace_back(folder / name).path(), File::Mode::create).write(bytes);
  }
  publish_all(drafts, replace);
}

}  // namespace heddle
