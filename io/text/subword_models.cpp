#include "io/text/subword_models.hpp"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <queue>
#include <tuple>
#include <utility>

#include "io/text/prefix_tree.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

bool is_set(const nlohmann::json& model, const char* key) {
  return model.contains(key) && !model[key].is_null() && model[key] != false && model[key] != 0 &&
         model[key] != "";
}

/// Spells the text in tokens such as <0x0A>, if there is one for each of its bytes.
bool add_byte_tokens(std::string_view text, const TokenTable& table, std::vector<int32_t>& ids) {
  const size_t before = ids.size();
  for (const unsigned char byte : text) {
    const std::optional<int32_t> id = table.find(fmt::format("<0x{:02X}>", byte));
    if (!id) {
      ids.resize(before);
      return false;
    }
    ids.push_back(*id);
  }
  return true;
}

/// The model's tokens that begin with `prefix`, without it.
PrefixTree tree_of(const TokenTable& table, std::string_view prefix = "") {
  std::vector<PrefixTree::Entry> entries;
  for (int32_t id = 0; id < table.size(); ++id) {
    const std::string_view name = table[id].name;
    if (table[id].in_model && name.starts_with(prefix)) entries.push_back({name.substr(prefix.size()), id});
  }
  return PrefixTree(std::move(entries));
}

/// Merges neighbours again and again: the earliest merge of the list first, and of equal ones the leftmost.
class BpeModel {
 public:
  BpeModel(const nlohmann::json& model, const TokenTable& table)
      : table_(table),
        falls_back_(is_set(model, "byte_fallback")),
        fuses_unknown_(is_set(model, "fuse_unk")),
        takes_whole_words_(is_set(model, "ignore_merges")) {
    for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
      if (is_set(model, option)) refuse_part("BPE option", option);
    }
    merges_.reserve(model.at("merges").size());
    for (int32_t rank = 0; const nlohmann::json& merge : model.at("merges")) {
      std::string left = merge.is_string() ? merge : merge.at(0);
      const std::string right =
          merge.is_string() ? left.substr(left.find(' ') + 1) : merge.at(1).get<std::string>();
      if (merge.is_string()) left = left.substr(0, left.find(' '));
      const auto id_of = [&](const std::string& name) {
        if (const std::optional<int32_t> id = table.find(name)) return *id;
        throw InputError("its merge of '{}' and '{}' needs a token '{}', which it lacks", left, right, name);
      };
      const Merge made{rank++, id_of(left + right)};
      if (table[made.id].in_model) merges_[key_of(id_of(left), id_of(right))] = made;
    }
  }

  void operator()(const TextSegment& word, std::vector<int32_t>& ids) const {
    if (const auto whole = takes_whole_words_ ? table_.find_in_model(word.text) : std::nullopt) {
      ids.push_back(*whole);
      return;
    }
    // A linked list of the word's tokens, in which one that was merged into its neighbour has the id -1.
    std::vector<int32_t> tokens = characters_of(word.text);
    // Positions take 32 bits, as in ICU, which halves the memory for a text without spaces.
    if (!std::in_range<int32_t>(tokens.size()))
      throw InputError("a word of {} bytes is too long", word.text.size());
    const auto count = static_cast<int32_t>(tokens.size());
    struct Link {
      int32_t previous;
      int32_t next;
    };
    std::vector<Link> links(count);
    using Candidate = std::tuple<int32_t, int32_t, int32_t>;  // rank, position, id
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto merge_at = [&](int32_t at) -> const Merge* {
      if (at < 0 || tokens[at] < 0 || links[at].next == count) return nullptr;
      const auto found = merges_.find(key_of(tokens[at], tokens[links[at].next]));
      return found == merges_.end() ? nullptr : &found->second;
    };
    const auto consider = [&](int32_t at) {
      if (const Merge* merge = merge_at(at)) candidates.emplace(merge->rank, at, merge->id);
    };
    for (int32_t at = 0; at < count; ++at) {
      links[at] = {at - 1, at + 1};
      consider(at);
    }
    while (!candidates.empty()) {
      const auto [rank, at, id] = candidates.top();
      candidates.pop();
      if (const Merge* merge = merge_at(at); merge == nullptr || merge->id != id) continue;
      const int32_t gone = links[at].next;
      tokens[at] = id;
      tokens[gone] = -1;
      links[at].next = links[gone].next;
      if (links[at].next < count) links[links[at].next].previous = at;
      consider(links[at].previous);
      consider(at);
    }
    for (int32_t at = 0; at < count; at = links[at].next) ids.push_back(tokens[at]);
  }

 private:
  struct Merge {
    int32_t rank;
    int32_t id;
  };

  static int64_t key_of(int64_t left, int64_t right) { return (left << 32) + right; }

  /// Without an unknown token, a character that the model lacks is dropped.
  std::vector<int32_t> characters_of(std::string_view text) const {
    std::vector<int32_t> ids;
    ids.reserve(text.size());
    for (size_t at = 0; at < text.size(); at = character_end(text, at)) {
      const std::string_view letter = text.substr(at, character_end(text, at) - at);
      if (const std::optional<int32_t> id = table_.find_in_model(letter)) {
        ids.push_back(*id);
      } else if (!(falls_back_ && add_byte_tokens(letter, table_, ids)) && table_.unknown >= 0) {
        if (!fuses_unknown_ || ids.empty() || ids.back() != table_.unknown) ids.push_back(table_.unknown);
      }
    }
    return ids;
  }

  const TokenTable& table_;
  bool falls_back_;
  bool fuses_unknown_;
  bool takes_whole_words_;
  std::unordered_map<int64_t, Merge> merges_;
};

/// Takes the longest token again and again. A word that cannot be finished so is unknown as a whole.
class WordPieceModel {
 public:
  WordPieceModel(const nlohmann::json& model, const TokenTable& table)
      : starts_(tree_of(table)),
        continuations_(tree_of(table, model.value("continuing_subword_prefix", "##"))),
        longest_word_(model.value("max_input_chars_per_word", int64_t{100})),
        unknown_(table.unknown) {
    if (unknown_ < 0) throw InputError("its WordPiece model has no unknown token");
  }

  void operator()(const TextSegment& word, std::vector<int32_t>& ids) const {
    const size_t before = ids.size();
    std::string_view rest = word.text;
    const bool fits = std::ssize(rest) <= longest_word_ || std::ssize(code_points(rest)) <= longest_word_;
    while (fits && !rest.empty()) {
      const bool is_start = ids.size() == before;
      PrefixTree::Entry found;
      if (!is_start || word.continues) found = continuations_.longest_prefix(rest);
      if (is_start && found.text.empty()) found = starts_.longest_prefix(rest);
      if (found.text.empty()) break;
      ids.push_back(found.id);
      rest.remove_prefix(found.text.size());
    }
    if (rest.empty()) return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  PrefixTree starts_;
  PrefixTree continuations_;
  int64_t longest_word_;
  int32_t unknown_;
};

/// Finds the tokens with the highest sum of scores, by Viterbi's algorithm.
class UnigramModel {
 public:
  UnigramModel(const nlohmann::json& model, const TokenTable& table)
      : table_(table), tree_(tree_of(table)), falls_back_(is_set(model, "byte_fallback")) {
    constexpr double unknown_penalty = 10;
    if (table.unknown < 0) refuse_part("model", "Unigram without unk_id");
    for (const nlohmann::json& entry : model.at("vocab")) scores_.push_back(entry.at(1));
    unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
  }

  void operator()(const TextSegment& word, std::vector<int32_t>& ids) const {
    const std::string_view text = word.text;
    // The last token of the best way to spell the text up to each byte.
    struct Path {
      double score = 0;
      int32_t length = 0;
      int32_t id = -1;
    };
    std::vector<Path> best(text.size() + 1);
    for (size_t begin = 0; begin < text.size(); begin = character_end(text, begin)) {
      const auto extend = [&](size_t end, int32_t id, double score) {
        score += best[begin].score;
        if (best[end].id < 0 || score > best[end].score)
          best[end] = {score, static_cast<int32_t>(end - begin), id};
      };
      const size_t next = character_end(text, begin);
      bool is_known = false;
      tree_.each_prefix(text.substr(begin), [&](PrefixTree::Entry token) {
        extend(begin + token.text.size(), token.id, scores_.at(token.id));
        is_known = is_known || begin + token.text.size() == next;
      });
      if (!is_known) extend(next, table_.unknown, unknown_score_);
    }
    std::vector<size_t> ends;  // from the last token to the first; a run of unknown characters is one
    for (size_t end = text.size(); end > 0; end -= best[end].length) {
      const bool fuses =
          !ends.empty() && best[end].id == table_.unknown && best[ends.back()].id == table_.unknown;
      if (!fuses) ends.push_back(end);
    }
    for (size_t begin = 0; !ends.empty(); begin = ends.back(), ends.pop_back()) {
      const std::string_view token = text.substr(begin, ends.back() - begin);
      const int32_t id = best[ends.back()].id;
      if (id != table_.unknown || !falls_back_ || !add_byte_tokens(token, table_, ids)) ids.push_back(id);
    }
  }

 private:
  const TokenTable& table_;
  PrefixTree tree_;
  bool falls_back_;
  std::vector<double> scores_;
  double unknown_score_ = 0;
};

SubwordModel sentencepiece_model(const nlohmann::json& model, const TokenTable& table) {
  const auto processor = std::make_shared<sentencepiece::SentencePieceProcessor>();
  const std::vector<uint8_t>& file = model.at("file").get_binary();
  if (!processor->LoadFromSerializedProto(std::string(file.begin(), file.end())).ok())
    throw InputError("its SentencePiece file is damaged");
  if (table.unknown < 0) throw InputError("it has no unknown token");
  return [processor, &table](const TextSegment& word, std::vector<int32_t>& ids) {
    for (const std::string& piece : processor->EncodeAsPieces(word.text))
      ids.push_back(table.find_in_model(piece).value_or(table.unknown));
  };
}

}  // namespace

TokenTable::TokenTable(const nlohmann::json& model) {
  constexpr int64_t most_tokens = 1 << 24;
  const auto put = [&](const std::string& name, int64_t id) {
    if (id < 0 || id >= most_tokens) throw InputError("its token '{}' has the id {}", name, id);
    if (id >= size()) tokens_.resize(id + 1);
    if (tokens_[id].in_model)
      throw InputError("its tokens '{}' and '{}' share an id", tokens_[id].name, name);
    tokens_[id] = {name, true};
    ids_[tokens_[id].name] = static_cast<int32_t>(id);
  };
  const nlohmann::json& vocabulary = model.at("vocab");
  if (vocabulary.empty()) throw InputError("it has no tokens");
  ids_.reserve(vocabulary.size());
  for (auto entry = vocabulary.begin(); entry != vocabulary.end(); ++entry) {
    if (vocabulary.is_object()) {
      put(entry.key(), entry.value());
    } else {
      put(entry->at(0), size());
    }
  }
  if (is_set(model, "unk_token")) unknown = find(model["unk_token"].get<std::string>()).value_or(-1);
  if (model.contains("unk_id") && model["unk_id"].is_number_integer() && model["unk_id"] >= 0 &&
      model["unk_id"] < size())
    unknown = model["unk_id"];
}

std::optional<int32_t> TokenTable::find(std::string_view name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int32_t> TokenTable::find_in_model(std::string_view name) const {
  const std::optional<int32_t> id = find(name);
  return id && tokens_[*id].in_model ? id : std::nullopt;
}

int32_t TokenTable::add(const std::string& name, bool is_special) {
  const int32_t id = find(name).value_or(size());
  if (id == size()) ids_[tokens_.emplace_back(Token{name}).name] = id;
  tokens_[id].is_special |= is_special;
  if (is_special && character_end(name, 0) < name.size()) tokens_[id].in_model = false;
  return id;
}

void TokenTable::pad(int32_t size) {
  if (std::ssize(tokens_) < size) tokens_.resize(size);
  for (int32_t id = 0; id < size; ++id) {
    if (tokens_[id].name.empty()) tokens_[id] = {fmt::format("<unused {}>", id), false, true};
  }
}

std::string model_type_of(const nlohmann::json& model) {
  if (model.contains("type")) return model["type"];
  if (model.contains("merges")) return "BPE";
  if (model.at("vocab").is_array()) return "Unigram";
  return model.contains("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

SubwordModel subword_model_from(const nlohmann::json& model, const TokenTable& table) {
  const std::string type = model_type_of(model);
  if (type == "BPE") return BpeModel(model, table);
  if (type == "WordPiece") return WordPieceModel(model, table);
  if (type == "Unigram") return UnigramModel(model, table);
  if (type == "SentencePiece") return sentencepiece_model(model, table);
  refuse_part("model", type);
}

}  // namespace heddle
