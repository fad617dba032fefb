#include "model/families/their_vocabulary.hpp"

#include "model/families/json_file.hpp"

namespace heddle {

bool has_marian_tokenizer(const fs::path& folder) {
  return fs::exists(folder / "source.spm") || fs::exists(folder / "target.spm");
}

std::vector<std::string> marian_pieces(const fs::path& folder, int64_t count) {
  if (fs::exists(folder / "target_vocab.json")) {
    throw InputError(
        "{} numbers each language's pieces apart (separate_vocabs), and heddle has one embedding matrix for "
        "both",
        folder.string());
  }
  const nlohmann::json ids = read_json_object(folder / "vocab.json");
  return blaming(folder / "vocab.json", [&] {
    std::vector<std::string> pieces(count);
    for (const auto& [piece, id] : ids.get<std::map<std::string, int64_t>>()) {
      if (id < 0 || id >= count || !pieces[id].empty())
        throw InputError("'{}' has the id {}, which is another piece's or past the model's {}", piece, id,
                         count);
      pieces[id] = piece;
    }
    return pieces;
  });
}

Vocabulary their_vocabulary(const fs::path& folder, int64_t rows, const TokenizerImport& wanted) {
  const auto file = [&](const char* name) {
    return Vocabulary(read_file(folder / name, largest_small_file), folder / name);
  };
  const bool is_own = fs::exists(folder / own_vocabulary_file);
  if (!is_own && !has_marian_tokenizer(folder)) return import_tokenizer(folder, wanted);
  if (!wanted.source_language.empty() || !wanted.target_language.empty()) {
    throw InputError(
        "the tokenizer of {} has no languages; leave out --source-language and --target-language",
        folder.string());
  }
  if (is_own) {
    Vocabulary own = file(own_vocabulary_file);
    if (own.size() == wanted.size) return own;
    throw InputError("{} has {} pieces, but the model has {}", (folder / own_vocabulary_file).string(),
                     own.size(), wanted.size);
  }
  if (!wanted.eos)
    throw InputError("{}: eos_token_id is not one of the {} ids", (folder / "config.json").string(), rows);
  std::vector<std::string> pieces = marian_pieces(folder, rows);
  pieces.resize(wanted.size);
  return join_vocabularies(file("source.spm"), file("target.spm"), std::move(pieces), *wanted.eos,
                           folder / "vocab.json");
}

}  // namespace heddle
