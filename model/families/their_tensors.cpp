#include "model/families/their_tensors.hpp"

#include <fmt/ranges.h>

#include "model/families/json_file.hpp"

namespace heddle {

namespace {

fs::path listing_in(const fs::path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  if (!fs::exists(folder / "pytorch_model.bin") && !fs::exists(folder / "pytorch_model.bin.index.json"))
    return folder / "model.safetensors";
  throw InputError(
      "{} has its weights as a Python pickle, and no model.safetensors. In that folder, this writes one:\n"
      "  python -c \"import transformers as t; c = t.AutoConfig.from_pretrained('.').architectures or "
      "['AutoModel']; getattr(t, c[0]).from_pretrained('.').save_pretrained('.')\"",
      folder.string());
}

/// The name of each tensor's shard. Empty unless the listing is an index.
std::map<std::string, std::string> shards_listed_by(const fs::path& listing) {
  if (listing.extension() != ".json") return {};
  const nlohmann::json index = read_json_object(listing);
  return blaming(listing, [&] {
    auto shards = index.at("weight_map").get<std::map<std::string, std::string>>();
    if (shards.empty()) throw InputError("weight_map is empty");
    return shards;
  });
}

std::vector<fs::path> files_listed_by(const fs::path& listing) {
  std::set<fs::path> files;
  for (const auto& [tensor, shard] : shards_listed_by(listing)) {
    const auto [file, is_new] = files.insert(listing.parent_path() / shard);
    if (is_new && !fs::exists(*file)) {
      throw InputError("{} is missing, and {} has {} in it; download it", file->string(),
                       listing.filename().string(), tensor);
    }
  }
  if (files.empty()) return {listing};
  return {files.begin(), files.end()};
}

/// Otherwise a model would go without a tensor that it may lack, such as an output matrix of its own.
void require_listed_tensors(const fs::path& listing, const Safetensors& tensors) {
  for (const auto& [tensor, shard] : shards_listed_by(listing)) {
    if (tensors.shapes().contains(tensor)) continue;
    throw InputError("{} has no tensor {}, which {} lists", (listing.parent_path() / shard).string(), tensor,
                     listing.filename().string());
  }
}

/// Older versions of transformers saved these, which follow from the settings.
bool is_buffer(const std::string& name) {
  constexpr std::array endings{".position_ids",
                               ".token_type_ids",
                               ".attn.bias",
                               ".attn.masked_bias",
                               ".rotary_emb.inv_freq",
                               "coder.version",
                               ".embed_positions.weights",
                               "._float_tensor"};
  return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

std::string with_new_ending(const std::string& name) {
  const std::string module = name.substr(0, name.rfind('.'));
  if (!module.ends_with("LayerNorm")) return name;
  return name.ends_with(".gamma") ? module + ".weight" : name.ends_with(".beta") ? module + ".bias" : name;
}

}  // namespace

TheirTensors::TheirTensors(const fs::path& folder, const Family& family)
    : family_(family),
      listing_(listing_in(folder)),
      files_(files_listed_by(listing_)),
      tensors_(std::make_shared<Safetensors>(files_)) {
  require_listed_tensors(listing_, *tensors_);
  for (const auto& [stored, shape] : tensors_->shapes()) {
    if (is_buffer(stored)) continue;
    const bool prefixed = stored.starts_with(family.prefix);
    has_prefix_ = has_prefix_ || prefixed;
    const auto [first, is_new] =
        stored_names_.emplace(with_new_ending(stored.substr(prefixed ? family.prefix.size() : 0)), stored);
    if (!is_new)
      throw InputError("{} has both {} and {}, which are one tensor", listing_.string(), first->second,
                       stored);
  }
  for (const auto& [name, copies] : family.copies) {
    for (const std::string& copy : copies) require_tied(name, copy);
  }
}

std::string TheirTensors::file_of(const std::string& name) const {
  return tensors_->file_of(stored_names_.at(name)).string();
}

LazyTensor TheirTensors::lazy(const std::string& name) const {
  const std::string& stored = stored_names_.at(name);
  tensors_->require_readable(stored);
  return {tensors_->shapes().at(stored), std::bind_front(&Safetensors::read, tensors_, stored)};
}

LazyTensor TheirTensors::take(const std::string& name, const std::vector<int64_t>& shape) {
  if (!has(name)) {
    throw InputError("{} has no tensor {}{}, which its config.json calls for", listing_.string(),
                     has_prefix_ && family_.is_in_base_model(name) ? family_.prefix : "", name);
  }
  const std::string& stored = stored_names_.at(name);
  if (const std::vector<int64_t>& found = tensors_->shapes().at(stored); found != shape)
    throw InputError("{}: {} is {}, and its config.json calls for {}", file_of(name), stored, found, shape);
  taken_.insert(name);
  return lazy(name);
}

bool TheirTensors::tie(const std::string& name, const std::string& copy) {
  if (!has(copy)) return true;
  if (has(name) && !are_equal(lazy(name), lazy(copy))) return false;
  stored_names_.emplace(name, stored_names_.at(copy));
  stored_names_.erase(copy);
  return true;
}

void TheirTensors::require_tied(const std::string& name, const std::string& copy) {
  if (tie(name, copy)) return;
  throw InputError("{}: {} and {} differ, and heddle has one {} for both", file_of(copy),
                   stored_names_.at(name), stored_names_.at(copy),
                   name.ends_with("bias") ? "bias" : "embedding matrix");
}

LazyTensors TheirTensors::spare() const {
  LazyTensors tensors;
  for (const auto& [name, stored] : stored_names_) {
    if (taken_.contains(name)) continue;
    const bool is_a_path =
        name.empty() || name == "." || name.find_first_of(std::string("/\0", 2)) != std::string::npos;
    if (is_a_path || (family_.is_in_base_model(name) && !family_.unused.contains(name)))
      throw InputError("{} has a tensor {}, which its config.json does not call for", file_of(name), stored);
    tensors[name] = lazy(name);
  }
  return tensors;
}

}  // namespace heddle
