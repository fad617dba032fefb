#include "io/text/imported_tokenizer.hpp"

#include <cctype>
#include <future>
#include <map>

#include "parallel/core/messages.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using FilesByName = std::map<std::string, std::string>;

Vocabulary imported(const FilesByName& files, const TokenizerImport& model = {}) {
  const Scratch scratch;
  for (const auto& [name, text] : files) scratch.write(name, text);
  return import_tokenizer(scratch.path(), model);
}

const FilesByName word_piece_files = {
    {"config.json", R"({"model_type": "bert"})"},
    {"vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##able\nable\n,\n[\n]\nsep\n日\n"}};

// Ġ is a space, and Ã © are the two bytes of é.
const std::string byte_level_json = R"({
  "added_tokens": [{"id": 10, "content": "<end>", "special": true},
                   {"id": 11, "content": "<tag>", "lstrip": true, "normalized": false}],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "decoder": {"type": "ByteLevel"},
  "model": {"type": "BPE", "merges": ["b a", "a b", ["Ġ", "ab"], "Ġ Ġ"],
            "vocab": {"a": 0, "b": 1, "Ġ": 2, "ba": 3, "ab": 4, "Ġab": 5, "ĠĠ": 6, "Ã": 7, "©": 8, "<": 9}}})";

const std::string unigram_json = R"({
  "added_tokens": [{"id": 0, "content": "<unk>", "special": true}, {"id": 1, "content": "</s>", "special": true}],
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Lowercase"}]},
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
  "post_processor": {"type": "TemplateProcessing", "special_tokens": {"</s>": {"tokens": ["</s>"]}},
                     "single": [{"Sequence": {}}, {"SpecialToken": {"id": "</s>"}}],
                     "pair": [{"Sequence": {}}, {"SpecialToken": {"id": "</s>"}}, {"Sequence": {}}]},
  "decoder": {"type": "Metaspace", "replacement": "▁"},
  "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["</s>", 0], ["▁", -1], ["▁a", -2],
            ["▁ab", -2], ["bc", -2], ["c", -5], ["a", -3], ["s", -3], ["fi", -3]]}})";

Vocabulary word_piece() { return imported(word_piece_files); }
Vocabulary unigram() { return imported({{"tokenizer.json", unigram_json}}); }
Vocabulary byte_level(int32_t rows = 0) {
  return imported({{"tokenizer.json", byte_level_json}}, {.size = rows, .eos = 10, .decoder_only = true});
}

TEST(ImportedTokenizer, WordPieceTakesTheLongestTokensOfTheNormalisedWords) {
  const Vocabulary vocabulary = word_piece();
  EXPECT_THAT(vocabulary.source_specials().around(vocabulary.encode("Ünable,\table unx日")),
              ElementsAre(2, 5, 6, 8, 7, 1, 12, 3));
  EXPECT_EQ(vocabulary.decode(std::vector{2, 5, 6, 8, 7, 3}), "unable, able");
}

TEST(ImportedTokenizer, ByteLevelBpeAppliesTheEarliestMergeFirst) {
  const Vocabulary vocabulary = byte_level();
  const std::vector<int32_t> ids = vocabulary.encode("aba   abé");
  EXPECT_THAT(ids, ElementsAre(0, 3, 6, 5, 7, 8));
  EXPECT_EQ(vocabulary.decode(ids), "aba   abé");
  EXPECT_TRUE(vocabulary.continues_character(8));
  EXPECT_EQ(vocabulary.decode(std::vector{7}), "\uFFFD");
  EXPECT_THAT(vocabulary.encode("a  <tag> ab"), ElementsAre(0, 11, 5));
}

TEST(ImportedTokenizer, UnigramFindsTheBestSumAndFusesUnknownCharacters) {
  const Vocabulary vocabulary = unigram();
  EXPECT_THAT(vocabulary.source_specials().around(vocabulary.encode("ABC ﬁ日本a")),
              ElementsAre(3, 5, 2, 9, 0, 7, 1));
  EXPECT_EQ(vocabulary.decode(std::vector{3, 5, 2, 9, 1}), "abc fi");
}

TEST(ImportedTokenizer, TheNameOfASpecialTokenStaysTextButForTheMask) {
  EXPECT_THAT(word_piece().encode("[SEP] [MASK]"), ElementsAre(9, 11, 10, 9, 1, 10));
  EXPECT_THAT(word_piece().encode_with_masks("[SEP] [MASK]<mask>"), ElementsAre(9, 11, 10, 4, 4));
  EXPECT_THAT(unigram().encode("a</s>"), ElementsAre(3, 0, 8, 0));
  EXPECT_THAT(byte_level().encode("a<end>"), ElementsAre(0, 9));
}

TEST(ImportedTokenizer, IsPaddedToTheModelAndReadBackFromItsBytes) {
  const Vocabulary again(byte_level(16).bytes(), "the copy");
  EXPECT_EQ(again.size(), 16);
  EXPECT_EQ(again.eos(), 10);
  EXPECT_FALSE(again.is_text(15));
  EXPECT_EQ(again.decode(std::vector{4, 15}), "ab");
  EXPECT_EQ(again.imported_files().at("tokenizer.json"), byte_level_json);
  EXPECT_THAT([] { byte_level(9); }, Refuses<InputError>("12 tokens", "only 9"));
}

TEST(ImportedTokenizer, EncodesALongWordAndALongRunOfSpaces) {
  constexpr size_t length = 100'000;
  std::vector<int32_t> expected(length / 2, 6);
  expected.push_back(5);
  EXPECT_EQ(byte_level().encode(std::string(length, ' ') + " ab"), expected);
  EXPECT_EQ(byte_level().encode(std::string(length, 'a')), std::vector(length, 0));
  EXPECT_EQ(unigram().encode(std::string(length, 'a')).size(), length);
  EXPECT_THAT(word_piece().encode(std::string(length, 'a') + std::string(length, ' ')), ElementsAre(1));
}

TEST(ImportedTokenizer, GivesTheSameIdsOnSeveralThreads) {
  for (const Vocabulary& vocabulary : {word_piece(), byte_level(), unigram()}) {
    const auto encode_all = [&] {
      std::vector<std::vector<int32_t>> all;
      for (std::string text; text.size() < 1000;) all.push_back(vocabulary.encode(text += "aba Unable, é"));
      return all;
    };
    auto first = std::async(std::launch::async, encode_all);
    auto second = std::async(std::launch::async, encode_all);
    const auto expected = encode_all();
    EXPECT_EQ(first.get(), expected);
    EXPECT_EQ(second.get(), expected);
  }
}

TEST(ImportedTokenizer, RefusesFilesThatAreCutShortOrNestedTooDeeply) {
  EXPECT_THAT(
      [] {
        imported({{"tokenizer.json", unigram_json.substr(0, 99)}});
      },
      Refuses<InputError>("tokenizer.json is damaged or cut short"));
  const std::string deep = R"({"a": )" + std::string(50'000, '[') + std::string(50'000, ']') + "}";
  EXPECT_THAT(
      [&] {
        imported({{"tokenizer_config.json", deep}});
      },
      Refuses<InputError>("tokenizer_config.json is nested too deeply"));
  FilesByName files = word_piece_files;
  EXPECT_EQ(imported(files, {.size = 2000}).size(), 2000);
  files["vocab.txt"] += "ab";
  EXPECT_THAT([&] { imported(files, {.size = 2000}); }, Refuses<InputError>("vocab.txt is cut short"));
}

TEST(ImportedTokenizer, AFileWithAWrongByteIsRefusedOrGivesIdsInRange) {
  int refused = 0;
  for (const std::string& whole : {byte_level_json, unigram_json}) {
    for (size_t at = 0; at < whole.size(); ++at) {
      if (std::isalnum(static_cast<unsigned char>(whole[at])) == 0) continue;
      std::string damaged = whole;
      damaged[at] = '9';
      try {
        const Vocabulary vocabulary =
            imported({{"tokenizer.json", damaged}}, {.eos = 1, .decoder_only = true});
        // It throws another error for an id that is out of range.
        vocabulary.decode(vocabulary.encode("aba abc <tag>é"));
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace heddle
