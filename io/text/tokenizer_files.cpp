#include "io/text/tokenizer_files.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "io/storage/files.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// No SentencePiece file begins so. The rest is CBOR.
constexpr std::string_view packed_tokenizer_mark = "heddle imported tokenizer 1\n";
constexpr int64_t largest_tokenizer_file = int64_t{1} << 28;

/// Copying and comparing JSON recurse, so its depth is bounded.
bool is_within_depth(const nlohmann::json& value, int depth) {
  if (!value.is_structured()) return true;
  return depth > 0 && std::all_of(value.begin(), value.end(), [&](const nlohmann::json& inner) {
           return is_within_depth(inner, depth - 1);
         });
}

nlohmann::json parse_object(const std::string& text, const std::string& name) {
  try {
    nlohmann::json parsed = nlohmann::json::parse(text);
    if (!parsed.is_object()) throw InputError("{} holds no JSON object", name);
    if (!is_within_depth(parsed, 64)) throw InputError("{} is nested too deeply", name);
    return parsed;
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{} is damaged or cut short; download it again ({:.200})", name, error.what());
  }
}

}  // namespace

TokenizerFiles TokenizerFiles::read(const fs::path& folder, const TokenizerImport& model) {
  TokenizerFiles files{.size = model.size, .eos = model.eos, .decoder_only = model.decoder_only};
  for (const char* name : names) {
    if (fs::exists(folder / name)) files.contents[name] = read_file(folder / name, largest_tokenizer_file);
  }
  const auto object_in = [&](const char* name) {
    if (!fs::exists(folder / name)) return nlohmann::json::object();
    return parse_object(read_file(folder / name, largest_tokenizer_file), folder / name);
  };
  const nlohmann::json stated = object_in("tokenizer_config.json");
  const nlohmann::json config = object_in("config.json");
  for (const auto& [file, key] : {std::pair(&config, "model_type"), std::pair(&config, "tokenizer_class"),
                                  std::pair(&stated, "tokenizer_class")}) {
    if (file->contains(key) && file->at(key).is_string()) files.tokenizer_class = file->at(key);
  }
  nlohmann::json settings = stated;
  if (!model.source_language.empty()) settings["src_lang"] = model.source_language;
  if (!model.target_language.empty()) settings["tgt_lang"] = model.target_language;
  if (settings != stated) {
    files.contents["tokenizer_config.json"] =
        settings.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  }
  return files;
}

bool TokenizerFiles::are_in(std::string_view bytes) { return bytes.starts_with(packed_tokenizer_mark); }

TokenizerFiles TokenizerFiles::unpack(std::string_view bytes) {
  const nlohmann::json packed = nlohmann::json::from_cbor(bytes.substr(packed_tokenizer_mark.size()));
  TokenizerFiles files{.tokenizer_class = packed.at("class"),
                       .size = packed.at("size"),
                       .decoder_only = packed.at("decoder_only")};
  if (packed.contains("eos")) files.eos = packed.at("eos").get<int32_t>();
  for (const auto& [name, file] : packed.at("files").items()) {
    // An export writes them under these names.
    if (fs::path(name).filename() != name) throw InputError("'{}' is not the name of a file", name);
    files.contents[name].assign(file.get_binary().begin(), file.get_binary().end());
  }
  return files;
}

std::string TokenizerFiles::pack() const {
  nlohmann::json packed = {{"class", tokenizer_class},
                           {"size", size},
                           {"decoder_only", decoder_only},
                           {"files", nlohmann::json::object()}};
  if (eos) packed["eos"] = *eos;
  for (const auto& [name, file] : contents)
    packed["files"][name] = nlohmann::json::binary(std::vector<uint8_t>(file.begin(), file.end()));
  std::string bytes(packed_tokenizer_mark);
  nlohmann::json::to_cbor(packed, bytes);
  return bytes;
}

const std::string& TokenizerFiles::text(const std::string& name) const {
  if (!has(name)) throw InputError("it has no {}; download the model's tokenizer files too", name);
  return contents.at(name);
}

nlohmann::json TokenizerFiles::object(const std::string& name) const {
  return has(name) ? parse_object(text(name), name) : nlohmann::json::object();
}

}  // namespace heddle
