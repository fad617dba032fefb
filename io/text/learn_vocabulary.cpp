/// Learns a BPE vocabulary from the words of a text and their counts, since BPE never merges across words.
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <iomanip>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "io/text/bpe.hpp"
#include "io/text/piece_file.hpp"
#include "io/text/unicode.hpp"
#include "io/text/vocabulary.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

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
std::vector<std::string> masking_pieces(int32_t size) {
  std::vector<std::string> pieces{std::string(mask_token)};
  for (int32_t i = 0; i < std::clamp(size / 32, 10, 100); ++i) pieces.push_back(sentinel_token(i));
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
                       std::span<const std::string> tags, bool keep_layout) {
  WordCounts counts;
  for (std::string sentence; next_sentence(sentence);) {
    if (is_blank_line(sentence)) continue;
    std::string text = keep_layout ? composed(sentence) : canonical(sentence);
    for (const std::string& tag : tags) boost::replace_all(text, tag, std::string(1, gap));
    counts.add(text, keep_layout);
  }
  return counts;
}

/// Rows of word, tab, count, with gaps for the characters outside the alphabet.
class WordTable : public sentencepiece::SentenceIterator {
 public:
  WordTable(const WordCounts& words, std::u32string_view alphabet) {
    const std::unordered_set<char32_t> known(alphabet.begin(), alphabet.end());
    for (const auto& [word, count] : words.counts()) {
      std::u32string letters = code_points(word.substr(word.starts_with(' ') ? 1 : 0));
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
  decltype(std::declval<SentenceIterator>().status()) status() const override { return {}; }

 private:
  std::vector<std::string> rows_;
};

std::string learn_with_sentencepiece(WordTable table, int32_t size, const std::vector<std::string>& tags,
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
  return model;
}

/// A file with its pieces in SentencePiece's order.
std::string learn_with_bpe(const WordCounts& words, std::u32string_view alphabet, int32_t size,
                           const std::vector<std::string>& tags, const std::vector<std::string>& controls) {
  using enum PieceFile::Kind;
  PieceFile file = PieceFile::empty_bpe();
  file.pieces = {{"<unk>", 0, unknown}, {"<s>", 0, control}, {"</s>", 0, control}};
  for (const std::string& text : controls) file.pieces.push_back({text, 0, control});
  for (const std::string& text : tags) file.pieces.push_back({text, 0, user_defined});
  std::array<std::string, 256> bytes;
  for (size_t i = 0; i < bytes.size(); ++i)
    file.pieces.push_back({bytes[i] = fmt::format("<0x{:02X}>", i), 0, byte});

  std::vector<std::string> learned =
      learn_bpe(words, alphabet, size - file.pieces.size() - alphabet.size() - 1);
  for (const char32_t letter : U' ' + std::u32string(alphabet)) learned.push_back(utf8({&letter, 1}));
  for (float score = 0; std::string & text : learned) {
    boost::replace_all(text, " ", "\u2581");
    file.pieces.push_back({text, score--});
  }
  return file.bytes("</s>");
}

}  // namespace

Vocabulary learn_vocabulary(const std::function<bool(std::string&)>& next_sentence, int32_t size,
                            std::span<const std::string> reserved_tags, bool for_masking, bool keep_layout) {
  const std::vector<std::string> controls = for_masking ? masking_pieces(size) : std::vector<std::string>();
  const std::vector<std::string> tags = checked_tags(reserved_tags, controls);
  const int64_t least = built_in_pieces + std::ssize(tags) + std::ssize(controls) + 1;
  if (size < least) {
    throw InputError(
        "a vocabulary of {} is too small: the least is {}, for the bytes, the space and the reserved pieces",
        size, least);
  }
  const WordCounts words = count_words(next_sentence, tags, keep_layout);
  if (words.counts().empty()) throw InputError("there is no text to learn a vocabulary from");

  // Characters take at most half of the room, unless the merges cannot fill the rest. Rarer ones fall to
  // bytes.
  const std::u32string characters = words.ranked_characters();
  const size_t room = size - least;
  const auto learn = [&](size_t letters) {
    const std::u32string alphabet = characters.substr(0, letters);
    // SentencePiece's trainer takes no tabs, and is slow on long words.
    return Vocabulary(keep_layout || words.lacks_spaces()
                          ? learn_with_bpe(words, alphabet, size, tags, controls)
                          : learn_with_sentencepiece({words, alphabet}, size, tags, controls),
                      "the learned vocabulary");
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
