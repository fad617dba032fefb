#include "io/text/vocabulary.hpp"

#include <sentencepiece_trainer.h>

#include <random>

#include "io/text/bpe.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/merges.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using namespace std::string_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

const Texts sentences = {"the cat sat on the mat", "die Katze saß auf der Matte", "the dog ran in the park",
                         "der Hund lief im Park",  "the <unk> and <s> or </s>",   "a <0x41> and a ▁ or a ▅"};

Vocabulary learn(const Texts& text, int32_t size, const Texts& tags = {}, bool keep_layout = false) {
  size_t next = 0;
  const auto next_sentence = [&](std::string& sentence) {
    if (next == text.size()) return false;
    sentence = text[next++];
    return true;
  };
  return learn_vocabulary(next_sentence, size, tags, false, keep_layout);
}

const Vocabulary& small() {
  static const Vocabulary vocabulary = learn(sentences, 330);
  return vocabulary;
}

/// Ids as SentencePiece itself reads them from the file.
Texts pieces(const Vocabulary& vocabulary, const std::string& line) {
  sentencepiece::SentencePieceProcessor processor;
  EXPECT_TRUE(processor.LoadFromSerializedProto(vocabulary.bytes()).ok());
  Texts names;
  for (const int32_t id : vocabulary.encode(line)) names.push_back(processor.IdToPiece(id));
  return names;
}

/// A model from SentencePiece's own defaults: unigram, NFKC and no byte fallback.
std::string users_model(const std::string& options, int size = 30) {
  const Scratch scratch;
  const std::string input = scratch.write("text", "the cat sat on the mat\nthe dog ran in the park\n");
  const std::string fixed =
      fmt::format("--vocab_size={} --hard_vocab_limit=false --minloglevel=2 --input={}", size, input);
  std::string model;
  EXPECT_TRUE(sentencepiece::SentencePieceTrainer::Train(fixed + options, nullptr, &model).ok());
  return model;
}

/// Each word is one Hangul syllable, and no two are alike.
Texts syllables(int count) {
  Texts words;
  for (char32_t letter = U'가'; std::ssize(words) < count; ++letter) words.push_back(utf8({&letter, 1}));
  return words;
}

/// Lines of made-up words of ideographs, some far more frequent than others, with `between` them.
Texts ideographs(int lines, const std::string& between = "") {
  std::minstd_rand random(1);
  Texts text(lines);
  for (std::string& line : text) {
    for (int i = 0; i < 12; ++i) {
      const char32_t word = random() % (1 + random() % 300);
      line += utf8(std::u32string{U'一' + word % 97, U'一' + word % 89}) + between;
    }
  }
  return text;
}

/// The byte pieces follow <unk>, <s> and </s>.
constexpr int32_t byte_id(unsigned char byte) { return 3 + byte; }

TEST(LearnVocabulary, FillsTheSizeSilentlyAndMergesFrequentWords) {
  testing::internal::CaptureStderr();
  const Vocabulary vocabulary = learn(sentences, 330);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(vocabulary.size(), 330);
  EXPECT_THAT(pieces(vocabulary, "the"), ElementsAre("▁the"));
}

TEST(LearnVocabulary, GivesTheSameBytesInAnyOrderAndNormalForm) {
  EXPECT_EQ(learn({sentences.rbegin(), sentences.rend()}, 330).bytes(), small().bytes());
  EXPECT_EQ(learn({"Ma\u0308rz\tund Mai"}, 275).bytes(), learn({"März und Mai"}, 275).bytes());
}

TEST(LearnVocabulary, GivesTheLargestPossibleSizeWithANote) {
  testing::internal::CaptureStderr();
  // 259 built in, then ▁, a, b, ▁a and ▁b.
  EXPECT_EQ(learn({"a b"}, 37000).size(), 264);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("264 pieces"));
}

TEST(LearnVocabulary, SpendsOnCharactersTheRoomThatMergesCannotFill) {
  // Latin letters and digits never merge, so there is one merge, ▁a, for eleven characters.
  EXPECT_EQ(learn({"a0a1a2a3a4a5a6a7a8a9"}, 272).size(), 272);
}

TEST(LearnVocabulary, NamesTheLeastSizeAndWorksAtIt) {
  EXPECT_THAT([] { learn(sentences, 260, {"<2ko>"}); },
              Refuses<InputError>("260 is too small", "least is 261"));
  const Vocabulary least = learn(sentences, 261, {"<2ko>"});
  EXPECT_EQ(least.size(), 261);
  EXPECT_EQ(least.decode(least.encode("<2ko> die Katze saß")), "<2ko> die Katze saß");
}

TEST(LearnVocabulary, FitsMoreCharactersThanPiecesByFallingBackToBytes) {
  const Vocabulary vocabulary = learn(syllables(2000), 300);
  EXPECT_EQ(vocabulary.size(), 300);
  for (const std::string& word : syllables(2000)) ASSERT_EQ(vocabulary.decode(vocabulary.encode(word)), word);
}

TEST(LearnVocabulary, LearnsFromLongLinesWithoutSpaces) {
  std::string line;
  for (int i = 0; i < 40000; ++i) line += "你好";
  EXPECT_THAT(pieces(learn({line}, 264), "你好"), Contains(testing::EndsWith("你好")));
}

TEST(LearnVocabulary, CutsTextWithoutSpacesAsWellAsSentencePiecesTrainerDoes) {
  const Texts all = ideographs(1400);
  const Texts text(all.begin(), all.begin() + 1200);
  const Vocabulary ours = learn(text, 800, {"<2ko>"});
  EXPECT_EQ(ours.size(), 800);
  EXPECT_EQ(ours.bytes(), learn({text.rbegin(), text.rend()}, 800, {"<2ko>"}).bytes());
  EXPECT_THAT(pieces(ours, "<2ko>"), ElementsAre("▁", "<2ko>"));

  const Scratch scratch;
  std::string model;
  const std::string options =
      "--model_type=bpe --vocab_size=799 --byte_fallback --character_coverage=1 --minloglevel=2 --input=" +
      scratch.write("text", fmt::format("{}", fmt::join(text, "\n"))).string();
  ASSERT_TRUE(sentencepiece::SentencePieceTrainer::Train(options, nullptr, &model).ok());
  const Vocabulary theirs(model, "theirs");
  double our_pieces = 0;
  double their_pieces = 0;
  for (const std::string& line : std::span(all).subspan(1200)) {
    EXPECT_EQ(ours.decode(ours.encode(line)), line);
    our_pieces += static_cast<double>(ours.encode(line).size());
    their_pieces += static_cast<double>(theirs.encode(line).size());
  }
  EXPECT_NEAR(our_pieces / their_pieces, 1, 0.01);
}

TEST(LearnBpe, MergesTheMostFrequentPairFirstAndNoTwoScripts) {
  WordCounts words;
  words.add("ab1 ab1 ab1 cab cab ab1 漢か aaaaa", false);
  const Texts merges = learn_bpe(words, U"abc1漢か", 100);
  // Six ab, and then four of them behind a space.
  EXPECT_THAT(Texts(merges.begin(), merges.begin() + 3), ElementsAre("ab", "aa", " ab"));
  EXPECT_THAT(merges, testing::IsSupersetOf({" cab", " 漢か", " aaaaa"}));
  EXPECT_THAT(merges, testing::Each(testing::Not(testing::HasSubstr("1"))));
}

TEST(WordCounts, StandForEveryLongWordByASampleOfBoundedSize) {
  WordCounts words;
  constexpr int count = 5000;
  for (int i = 0; i < count; ++i) words.add(std::string(10'000, 'a') + std::to_string(i) + " short", false);
  int64_t stood_for = 0;
  for (const auto& [word, times] : words.counts()) stood_for += word == " short" ? 0 : times;
  EXPECT_LT(words.counts().size(), 0.6 * count);
  EXPECT_NEAR(stood_for, count, 0.1 * count);
  EXPECT_EQ(words.counts().at(" short"), count);
}

TEST(LearnVocabulary, MakesAnIndentationOnePieceWhereLayoutIsKept) {
  const Vocabulary vocabulary = learn(Texts(5, "if a:\n    f()\n    g()\n\tend\n"), 300, {}, true);
  EXPECT_TRUE(vocabulary.keeps_layout());
  EXPECT_THAT(pieces(vocabulary, "if a:\n    f()"), testing::SizeIs(testing::Le(6)));
  EXPECT_EQ(vocabulary.decode(vocabulary.encode("a:\n\tf ")), "a: \tf ");
  EXPECT_EQ(vocabulary.decode_document(vocabulary.encode_continuation(":\n ")), ":\n ");
}

TEST(LearnVocabulary, MakesEachTagOnePiece) {
  const Vocabulary vocabulary = learn({"<2ko> the cat", "<2ko> the dog"}, 275, {"<2ko>", "[a,\"b\"]"});
  EXPECT_THAT(pieces(vocabulary, "<2ko> the"), ElementsAre("▁", "<2ko>", "▁the"));
  EXPECT_THAT(pieces(vocabulary, "[a,\"b\"]"), ElementsAre("▁", "[a,\"b\"]"));
}

TEST(LearnVocabulary, RefusesTagsThatCannotBePieces) {
  const auto learning = [](const Texts& tags) { return [=] { learn(sentences, 330, tags); }; };
  EXPECT_THAT(learning({""}), Refuses<InputError>("not one word"));
  EXPECT_THAT(learning({"<2 ko>"}), Refuses<InputError>("<2 ko>", "not one word"));
  EXPECT_THAT(learning({"</s>"}), Refuses<InputError>("built-in"));
  EXPECT_THAT(learning({"<0x41>"}), Refuses<InputError>("built-in"));
  EXPECT_THAT(learning({"<2ko>", "<2ko>"}), Refuses<InputError>("twice"));
}

TEST(LearnVocabulary, RefusesACorpusWithoutText) {
  EXPECT_THAT([] { learn({"", " \t"}, 300); }, Refuses<InputError>("no text"));
}

TEST(LearnVocabulary, KeepsKoreanNewsAsTyped) {
  if (!std::filesystem::exists(corpus("ntrex"))) {
    GTEST_SKIP() << "the public corpora are not in " << corpus("");
  }
  const Texts news = read_lines(corpus("ntrex/newstest2019.ko"));
  const Vocabulary vocabulary = learn(news, 2000);
  EXPECT_EQ(vocabulary.bytes(), learn(news, 2000).bytes());
  for (const std::string& line : news) {
    ASSERT_TRUE(words_of(code_points(vocabulary.decode(vocabulary.encode(line)))) ==
                words_of(code_points(line)))
        << line;
  }
}

TEST(Vocabulary, ComposesAccentsAndTakesTabsAsSpaces) {
  EXPECT_EQ(small().decode(small().encode(" Ma\u0308rz\tund  \u1112\u1161\u11AB ")), "März und 한");
}

TEST(Vocabulary, GivesWhiteSpaceNoPieces) {
  for (const char* line : {"", " ", "\t", "\r\f", "\u00A0\u3000\u2028", "\u200B \u200F"}) {
    EXPECT_THAT(small().encode(line), IsEmpty());
  }
}

TEST(Vocabulary, KeepsLayoutWithTheSamePiecesIfItHasBytesAndRewritesNothing) {
  EXPECT_FALSE(small().keeps_layout());
  EXPECT_EQ(small().encode("the\n\tcat "), small().encode("the cat"));
  const Vocabulary keeping = small().with_layout().value();
  EXPECT_TRUE(keeping.same_tokens(small()) && Vocabulary(keeping.bytes(), "copy").keeps_layout());
  EXPECT_FALSE(Vocabulary(users_model(" --byte_fallback", 300), "NFKC").with_layout());
  EXPECT_FALSE(Vocabulary(users_model(" --normalization_rule_name=identity"), "no bytes").with_layout());
}

TEST(Vocabulary, EncodesALongTextAsSentencePieceDoesAtOnce) {
  for (const char* between : {"", " ", "  the ", "\n  "}) {
    const Vocabulary vocabulary = learn(ideographs(50, between), 600, {}, between[0] == '\n');
    const std::string text = fmt::format("{}", fmt::join(ideographs(600, between), ""));
    sentencepiece::SentencePieceProcessor processor;
    ASSERT_TRUE(processor.LoadFromSerializedProto(vocabulary.bytes()).ok());
    EXPECT_TRUE(vocabulary.encode(text) == processor.EncodeAsIds(text)) << between;
  }
}

TEST(Vocabulary, CutsTextWithoutSpacesAtTheLimitAndOtherTextAtALineOrWord) {
  const auto first = [](const Vocabulary& vocabulary, const std::string& text, size_t most) {
    return vocabulary.decode_document(vocabulary.first_words(vocabulary.encode(text), most));
  };
  // Each of these characters is spelled in three bytes.
  EXPECT_EQ(first(small(), "the 世界世界世界", 13), "the 世界世");
  EXPECT_EQ(first(small(), "the 한국어한국어", 13), "the");
  EXPECT_EQ(first(small().with_layout().value(), "the\nzzzzzzzzz", 6), "the\n");
}

TEST(Vocabulary, TellsPiecesApartByKind) {
  EXPECT_EQ(small().eos(), 2);
  for (const int32_t control : {0, 1, 2}) EXPECT_FALSE(small().is_text(control));
  for (const char blank : {' ', '\t', '\n', '\r'}) EXPECT_TRUE(small().is_blank(byte_id(blank)));
  const int32_t the = small().encode("the").front();
  const int32_t space = small().encode("😀").front();
  EXPECT_TRUE(small().is_text(the) && small().starts_word(the) && !small().is_blank(the));
  EXPECT_TRUE(small().is_text(space) && small().starts_word(space) && small().is_blank(space));
  EXPECT_FALSE(small().starts_word(byte_id('A')) || small().is_blank(byte_id('A')));
}

TEST(Vocabulary, DecodesBrokenBytesAndLineEndsAsOneValidLine) {
  EXPECT_EQ(small().decode(std::vector{byte_id('a'), byte_id('\r'), byte_id('\n'), byte_id(0xE4)}),
            "a  \uFFFD");
}

TEST(Vocabulary, RefusesToDecodeAnIdThatItLacks) {
  EXPECT_THAT([] { small().decode(std::vector{330}); }, Refuses<Error>("no token 330"));
}

TEST(Vocabulary, ComparesByPiecesAndNotBySize) {
  EXPECT_TRUE(small().same_tokens(Vocabulary(small().bytes(), "copy")));
  EXPECT_FALSE(small().same_tokens(learn(syllables(100), 330)));
}

TEST(Vocabulary, TakesAUsersOwnModel) {
  const Vocabulary vocabulary(users_model(" --unk_id=2 --eos_id=0"), "own.model");
  EXPECT_EQ(vocabulary.eos(), 0);
  EXPECT_EQ(vocabulary.decode(vocabulary.encode("the dog sat")), "the dog sat");
  EXPECT_THAT(vocabulary.encode("한"), Contains(2));
  EXPECT_FALSE(vocabulary.is_text(2));
}

TEST(Vocabulary, RefusesAModelWithoutEosAndBytesThatAreNoModel) {
  const auto loading = [](const std::string& bytes) { return [=] { Vocabulary(bytes, "own.model"); }; };
  EXPECT_THAT(loading(users_model(" --eos_id=-1")), Refuses<InputError>("own.model", "end-of-sentence"));
  for (const std::string& bytes : {""s, "<unk>\t0\n<s>\t0\n"s, small().bytes().substr(0, 1001)}) {
    EXPECT_THAT(loading(bytes), Refuses<InputError>("own.model is not a SentencePiece model"));
  }
}

RC_GTEST_PROP(Vocabulary, KeepsAnyTextAsTyped, ()) {
  const std::string line =
      *rc::gen::element("▁"s, "<s>"s, "a"s) +
      any_text_of({"<unk>", "<s>", "</s>", "<0x41>", "▁",      " ▁", "▅",      "⁇",      " the",   "cat",
                   "m²",    "ﬁ",   " 한",  "ำ",      "\u200C", "😀",  "\u00A0", "\u2028", "\uFFFD", "\0"s});
  const std::vector<int32_t> ids = small().encode(line);
  for (const int32_t id : ids) RC_ASSERT(small().is_text(id));
  RC_ASSERT(small().decode(ids) == line);
}

RC_GTEST_PROP(Vocabulary, KeepsAnyLayoutAsTyped, (bool learned)) {
  static const std::array keeping{small().with_layout().value(),
                                  learn({"the cat\n\n    sat\t\ton  \n"}, 300, {}, true)};
  const Vocabulary& vocabulary = keeping[learned ? 1 : 0];
  const auto any_layout = [] { return any_text_of({" ", "    ", "\n", "\t", "\r", "the", "▁", "한"}); };
  const std::string document = any_layout() + "x" + any_layout();
  RC_ASSERT(vocabulary.decode_document(vocabulary.encode(document)) == document);
}

RC_GTEST_PROP(Vocabulary, DecodesAnyIdsAsOneLineThatTheReaderAccepts, ()) {
  const auto any_id = rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, small().size()));
  const std::string line = "." + small().decode(*rc::gen::container<std::vector<int32_t>>(any_id));
  RC_ASSERT(line.find('\r') == std::string::npos);
  RC_ASSERT(read_lines(Scratch().write("text", "first\n" + line + "\n")) == (Texts{"first", line}));
}

/// SentencePiece takes a piece that is struck from its vocabulary back to the two that it has just merged.
TEST(Merges, AreThoseThatSentencePieceUndoes) {
  const std::string as_typed = " --add_dummy_prefix=false --remove_extra_whitespaces=false";
  const Vocabulary vocabulary(users_model(" --model_type=bpe" + as_typed, 50), "BPE");
  const std::vector<std::optional<Parents>> parents = parents_of_pieces(vocabulary);
  sentencepiece::SentencePieceProcessor processor;
  ASSERT_TRUE(processor.LoadFromSerializedProto(vocabulary.bytes()).ok());
  int merged = 0;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const std::string piece = processor.IdToPiece(id);
    if (!vocabulary.is_text(id) || code_points(piece).size() == 1) {
      EXPECT_FALSE(parents[id]) << piece;
      continue;
    }
    std::vector<std::string_view> others;
    for (int32_t other = 0; other < vocabulary.size(); ++other) {
      if (other != id) others.emplace_back(processor.IdToPiece(other));
    }
    ASSERT_TRUE(processor.SetVocabulary(others).ok());
    const Parents found = parents[id].value_or(Parents{});
    EXPECT_THAT(processor.EncodeAsIds(piece), ElementsAre(found.left, found.right)) << piece;
    ++merged;
  }
  EXPECT_GT(merged, 20);
}

TEST(Merges, MakeNoByteAndNoTagEvenOfItsOwnPieces) {
  const Vocabulary vocabulary(
      users_model(" --model_type=bpe --byte_fallback=true --user_defined_symbols=at", 300), "BPE");
  const std::vector<std::optional<Parents>> parents = parents_of_pieces(vocabulary);
  ASSERT_THAT(pieces(vocabulary, "at?"), ElementsAre("▁", "at", "<0x3F>"));
  for (const int32_t id : vocabulary.encode("at?")) EXPECT_FALSE(parents[id]) << id;
  EXPECT_TRUE(parents[vocabulary.encode("the").front()]);
}

TEST(Merges, OfAUnigramModelAreRefused) {
  EXPECT_THAT(
      [] {
        parents_of_pieces({users_model(""), "unigram"});
      },
      Refuses<InputError>("data.split-pieces", "not BPE"));
}

}  // namespace
}  // namespace heddle
