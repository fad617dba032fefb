/// BPE never merges across a space, so SentencePiece learns from a table of words and their counts.
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "io/text/unicode.hpp"
#include "io/text/vocabulary.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using WordCounts = std::unordered_map<std::string, int64_t>;

/// <unk>, <s>, </s> and the bytes.
constexpr int64_t built_in_pieces = 3 + 256;
/// SentencePiece skips whatever is longer than 4,192 bytes, so a long word is learned from in runs of this
/// length.
constexpr size_t longest_word = 1024;
/// SentencePiece puts NUL in no piece, so it stands for whatever is to be left out of the merges.
constexpr char gap = '\0';

/// The tags as SentencePiece takes them: quoted, with commas between.
std::string tag_list(const std::vector<std::string>& tags) {
  std::ostringstream list;
  for (const std::string& tag : tags) list << (&tag == tags.data() ? "" : ",") << std::quoted(tag, '"', '"');
  return list.str();
}

/// The sentinels take a small part of even a small vocabulary.
std::vector<std::string> pieces_for_hiding(int32_t size) {
  std::vector<std::string> pieces{std::string(mask_piece)};
  for (int32_t i = 0; i < std::clamp(size / 32, 10, 100); ++i) pieces.push_back(sentinel_piece(i));
  return pieces;
}

std::vector<std::string> checked_tags(std::span<const std::string> given,
                                      std::span<const std::string> controls) {
  std::vector<std::string> tags;
  for (const std::string& tag : given) {
    if (tag.empty() || std::ranges::any_of(code_points(tag), is_space) ||
        tag.find("\u2581") != std::string::npos) {
      throw InputError("the tag '{}' is not one word; write it like <2ko>", tag);
    }
    if (tag == "<unk>" || tag == "<s>" || tag == "</s>" || (tag.starts_with("<0x") && tag.size() == 6) ||
        std::ranges::count(controls, tag) > 0) {
      throw InputError("the tag '{}' is the name of a built-in piece; choose another", tag);
    }
    if (std::ranges::count(tags, composed(tag)) > 0) throw InputError("the tag '{}' is given twice", tag);
    tags.push_back(composed(tag));
  }
  return tags;
}

WordCounts count_words(const std::function<bool(std::string&)>& next_sentence,
                       std::span<const std::string> tags) {
  WordCounts counts;
  for (std::string sentence; next_sentence(sentence);) {
    if (is_blank_line(sentence)) continue;
    std::string text = canonical(sentence);
    for (const std::string& tag : tags) {
      for (size_t at = 0; (at = text.find(tag, at)) != std::string::npos;) {
        text.replace(at, tag.size(), 1, gap);
      }
    }
    std::istringstream words(text);
    for (std::string word; std::getline(words, word, ' ');) {
      if (!word.empty()) ++counts[word];
    }
  }
  return counts;
}

/// The characters that can be pieces, the most frequent first.
std::u32string rank_characters(const WordCounts& words) {
  std::unordered_map<char32_t, int64_t> counts;
  for (const auto& [word, count] : words) {
    for (const char32_t letter : code_points(word)) counts[letter] += count;
  }
  // SentencePiece has its own uses for the two marks, and a piece should hold no line end.
  for (const char32_t letter : {char32_t{gap}, U'\u2581', U'\u2585', U'\r', U'\n'}) counts.erase(letter);
  std::u32string ranked;
  for (const auto& entry : counts) ranked += entry.first;
  std::ranges::sort(ranked, {}, [&](char32_t letter) { return std::pair(-counts[letter], letter); });
  return ranked;
}

/// Rows of word, tab, count, with gaps for the characters outside the alphabet.
class WordTable : public sentencepiece::SentenceIterator {
 public:
  WordTable(const WordCounts& words, std::u32string_view alphabet) {
    const std::unordered_set<char32_t> known(alphabet.begin(), alphabet.end());
    for (const auto& [word, count] : words) {
      std::u32string letters = code_points(word);
      std::ranges::replace_if(
          letters, [&](char32_t letter) { return !known.contains(letter); }, gap);
      for (size_t at = 0; at < letters.size(); at += longest_word) {
        rows_.push_back(fmt::format("{}\t{}", utf8(letters.substr(at, longest_word)), count));
      }
    }
  }

  bool done() const override { return rows_.empty(); }
  void Next() override { rows_.pop_back(); }
  const std::string& value() const override { return rows_.back(); }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::vector<std::string> rows_;
};

Vocabulary learn_merges(WordTable table, int32_t size, const std::vector<std::string>& tags,
                        const std::vector<std::string>& controls) {
  std::unordered_map<std::string, std::string> options = {
      {"model_type", "bpe"},
      {"vocab_size", std::to_string(size)},
      {"hard_vocab_limit", "false"},
      {"normalization_rule_name", "identity"},
      {"byte_fallback", "true"},
      {"character_coverage", "1"},
      {"user_defined_symbols", tag_list(tags)},
      {"input_format", "tsv"},
      {"num_threads", "1"},
      {"minloglevel", "2"},
  };
  if (!controls.empty()) options["control_symbols"] = tag_list(controls);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, &table, &model);
  if (!status.ok()) throw Error("SentencePiece could not learn a vocabulary: {}", status.message());
  return {std::move(model), "the learned vocabulary"};
}

}  // namespace

Vocabulary learn_vocabulary(const std::function<bool(std::string&)>& next_sentence, int32_t size,
                            std::span<const std::string> reserved_tags, bool for_hiding, bool keep_layout) {
  const std::vector<std::string> controls = for_hiding ? pieces_for_hiding(size) : std::vector<std::string>();
  const std::vector<std::string> tags = checked_tags(reserved_tags, controls);
  const int64_t least = built_in_pieces + std::ssize(tags) + std::ssize(controls) + 1;
  if (size < least) {
    throw InputError(
        "a vocabulary of {} is too small: the least is {}, for the bytes, the space and the reserved pieces",
        size, least);
  }
  const WordCounts words = count_words(next_sentence, tags);
  if (words.empty()) throw InputError("there is no text to learn a vocabulary from");

  // Characters take at most half of the room, unless the merges cannot fill the rest. Rarer ones fall to
  // bytes.
  const std::u32string characters = rank_characters(words);
  const size_t room = size - least;
  const auto learn = [&](size_t alphabet) {
    return learn_merges({words, characters.substr(0, alphabet)}, size, tags, controls);
  };
  Vocabulary vocabulary = learn(room / 2);
  if (vocabulary.size() < size && characters.size() > room / 2) vocabulary = learn(room);
  if (vocabulary.size() < size) {
    note("the text cannot fill a vocabulary of {}, so it has {} pieces, the most possible", size,
         vocabulary.size());
  }
  return keep_layout ? vocabulary.with_layout().value() : vocabulary;
}

}  // namespace heddle
