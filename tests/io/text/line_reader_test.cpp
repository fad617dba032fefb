#include "io/text/line_reader.hpp"

#include "parallel/core/messages.hpp"
#include "tests/support/program.hpp"
#include "tests/support/property.hpp"
#include "tests/support/reader_laws.hpp"
#include "tests/support/saved_text.hpp"

namespace heddle {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> read(const std::string& bytes, const std::string& encoding = "utf-8") {
  return read_lines(Scratch().write("text", bytes), encoding);
}

auto reading(const std::string& bytes, const std::string& encoding = "utf-8") {
  return [=] { read(bytes, encoding); };
}

std::string repeat(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST(LineReader, ReadsEveryFormOfAFileAsTheCleanOne) {
  const std::string clean = "Grüße\n\n한국어 😀\n";
  const std::string marked = "\uFEFF" + clean;
  for (const std::string& form :
       {clean, marked, "Grüße\r\n\r\n한국어 😀\r\n"s, "Grüße\n\n한국어 😀"s, in_encoding(marked, "UTF-16LE"),
        in_encoding(marked, "UTF-16BE"), in_encoding(marked, "UTF-32LE"), gzip(clean),
        gzip(in_encoding(marked, "UTF-16LE")),
        gzip("Grü") + gzip("") + gzip("ße\n\n") + gzip("\uFEFF한국어 😀\n")}) {
    EXPECT_THAT(read(form), ElementsAre("Grüße", "", "한국어 😀")) << testing::PrintToString(form);
  }
}

TEST(LineReader, FindsNoLineInAnEmptyFile) {
  for (const std::string& form : {""s, "\uFEFF"s, gzip("")}) EXPECT_THAT(read(form), IsEmpty());
}

TEST(LineReader, KeepsBlankLinesAtTheEnd) { EXPECT_THAT(read("a\n\n \n"), ElementsAre("a", "", " ")); }

TEST(LineReader, EndsLinesAtLineFeedAloneAndDoesNotNormalise) {
  const std::string line = " a\rb\u2028c\u2029d\u0085e\ff\vg\th e\u0301 ";
  EXPECT_THAT(read(line + "\nnext\n"), ElementsAre(line, "next"));
}

TEST(LineReader, EndsLinesAtCarriageReturnsInAFileWithoutLineFeeds) {
  EXPECT_THAT(read("one\r\rtwo\r"), ElementsAre("one", "", "two"));
  EXPECT_THAT(read("one\rtwo"), ElementsAre("one", "two"));
  EXPECT_THAT(read("one\ntwo\rthree"), ElementsAre("one", "two\rthree"));
  const std::string line(LineReader::longest_line / 2, 'a');
  EXPECT_TRUE(read(repeat(line + '\r', 3)) == std::vector(3, line));
}

TEST(LineReader, JoinsCharactersAndLineEndsThatStraddleBlocks) {
  const std::string text = repeat("ä한😀\r\n", 40000);
  for (const std::string& form : {"x" + text, in_encoding("\uFEFFx" + text, "UTF-16LE"), gzip("x" + text)}) {
    const std::vector<std::string> lines = read(form);
    EXPECT_EQ(lines.size(), 40000);
    EXPECT_EQ(std::ranges::count(lines, "ä한😀"), 39999);
  }
}

TEST(LineReader, ReadsLegacyEncodingsByName) {
  EXPECT_THAT(read("M\xE4rz\n", "latin1"), ElementsAre("März"));
  EXPECT_THAT(read("\x93\x80\x94\n", "windows-1252"), ElementsAre("“€”"));
  // 똠 and the backslash are where IBM's code page 949 differs from Microsoft's.
  EXPECT_THAT(read("\xC7\xD1\x8C\x63\\\n", "CP949"), ElementsAre("한똠\\"));
}

TEST(LineReader, TrustsAByteOrderMarkOverTheNamedEncoding) {
  EXPECT_THAT(read("\uFEFFMärz\n", "latin1"), ElementsAre("März"));
}

TEST(LineReader, TakesTheMarksOfRareEncodingsAsText) {
  EXPECT_THAT(read("+/v8 a\n"), ElementsAre("+/v8 a"));              // UTF-7
  EXPECT_THAT(read("\xDDsfs\n", "latin1"), ElementsAre("Ýsfs"));     // UTF-EBCDIC
  EXPECT_THAT(read("\xFB\xEE(a\n", "latin1"), ElementsAre("ûî(a"));  // BOCU-1
}

TEST(LineReader, GivesTheLinesBeforeABadByteAndThenNamesItsLine) {
  const Scratch scratch;
  LineReader reader(scratch.write("train.de", repeat("gut\n", 9999) + "M\xE4rz\n"));
  std::string line;
  for (int i = 0; i < 9999; ++i) ASSERT_TRUE(reader.next(line));
  EXPECT_EQ(reader.line_number(), 9999);
  EXPECT_THAT([&] { reader.next(line); },
              Refuses<InputError>("train.de:10000: not valid UTF-8 (byte 0xE4)", "--encoding latin1"));
}

TEST(LineReader, RefusesWhatOnlyLooksLikeUnicode) {
  EXPECT_THAT(reading("a\n\xC0\x80\n"), Refuses<InputError>("text:2:", "0xC0"));
  EXPECT_THAT(reading("a\n\xED\xA0\x80\n"), Refuses<InputError>("text:2:", "0xED"));
  EXPECT_THAT(reading("a\n\xE2\x82"), Refuses<InputError>("text:2:", "bytes 0xE2 0x82"));
  EXPECT_THAT(reading("\xFF\xFE\n\0\0\xD8\n\0"s), Refuses<InputError>("text:2: not valid UTF-16LE"));
}

TEST(LineReader, RefusesUtf16WithoutAMarkUnlessItIsNamed) {
  const std::string bytes = in_encoding("one\ntwo\n", "UTF-16LE");
  EXPECT_THAT(reading(bytes), Refuses<InputError>("text:1:", "--encoding utf-16le"));
  EXPECT_THAT(read(bytes, "utf-16le"), ElementsAre("one", "two"));
}

TEST(LineReader, RefusesGzipCutAtAnyByte) {
  const std::string whole = gzip("eins ä\nzwei ö\ndrei ü\n");
  for (size_t size = 2; size < whole.size(); ++size) {
    EXPECT_THAT(reading(whole.substr(0, size)), Refuses<InputError>("text:", "cut short")) << size;
  }
}

TEST(LineReader, RefusesGzipCutWhereABlockEnds) {
  const std::string whole = gzip(repeat("1234567\n", 1 << 14));
  EXPECT_THAT(reading(whole.substr(0, whole.size() - 4)), Refuses<InputError>("text:16385:", "cut short"));
}

TEST(LineReader, RefusesGzipWithAWrongChecksum) {
  std::string bytes = gzip("one\ntwo\n");
  bytes[bytes.size() - 8] ^= 1;
  EXPECT_THAT(reading(bytes), Refuses<InputError>("text:", "damaged"));
}

TEST(LineReader, IgnoresPaddingAfterGzipButLosesNoTextThatFollowsIt) {
  EXPECT_THAT(read(gzip("one\n") + std::string(40000, '\0') + "end"), ElementsAre("one"));
  EXPECT_THAT(reading(gzip("one\n") + repeat("more\n", 200)),
              Refuses<InputError>("text:2:", "other data follows"));
}

TEST(LineReader, ReadsLinesUpToTheLimitAndNoLonger) {
  const std::string longest(LineReader::longest_line, 'a');
  EXPECT_TRUE(read(longest + "\n") == std::vector{longest});
  EXPECT_THAT(reading("a\nb" + longest), Refuses<InputError>("text:2:", "longer than 16777216"));
}

TEST(LineReader, ReadsAPipe) {
  const Scratch scratch;
  const std::string pipe = scratch / "pipe";
  ASSERT_EQ(run({"mkfifo", pipe}).status, 0);
  const Process writer({"tee", pipe}, gzip("one\ntwo\n"));
  EXPECT_THAT(read_lines(pipe), ElementsAre("one", "two"));
}

TEST(LineReader, IsReadyOnceAWholeLineHasComeEvenByteByByte) {
  for (const std::string& form :
       {"\nä\n"s, in_encoding("\uFEFF\nä\n", "UTF-16BE"), gzip("\n") + gzip("ä\n")}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    LineReader reader("/dev/fd/" + std::to_string(ends[0]));
    std::vector<std::string> lines;
    for (const char byte : form) {
      ASSERT_EQ(write(ends[1], &byte, 1), 1);
      while (reader.ready_by({})) ASSERT_TRUE(reader.next(lines.emplace_back()));
    }
    EXPECT_THAT(lines, ElementsAre("", "ä"));
    for (const int end : ends) close(end);
    EXPECT_TRUE(reader.ready_by({}));
    EXPECT_FALSE(reader.next(lines.back()));
  }
}

TEST(LineReader, NamesWhatItCannotOpen) {
  const Scratch scratch;
  EXPECT_THAT([&] { read_lines(scratch / "absent"); }, Refuses<InputError>("absent", "No such file"));
  EXPECT_THAT([&] { read_lines(scratch.path()); }, Refuses<InputError>("is a folder"));
  EXPECT_THAT(reading("a\n", "klingon"), Refuses<InputError>("unknown encoding 'klingon'", "latin1"));
}

TEST(LineReader, CountsThePublicCorporaAsTheirPublishersDo) {
  if (!std::filesystem::exists(corpus(""))) GTEST_SKIP() << "the public corpora are not in " << corpus("");
  EXPECT_EQ(read_lines(corpus("multi30k/train.de.gz")).size(), 29000);
  EXPECT_EQ(read_lines(corpus("toy-ende/train.en.gz")).size(), 10000);
  const std::vector<std::string> korean = read_lines(corpus("ntrex/newstest2019.ko"));
  EXPECT_EQ(korean.size(), 1997);
  EXPECT_THAT(korean, testing::Each(testing::Not(testing::EndsWith("\r"))));
}

RC_GTEST_PROP(LineReader, GivesBackTheLinesThatWereWritten, (bool windows)) {
  std::vector<std::string> lines(*rc::gen::inRange(0, 8));
  std::string bytes;
  for (std::string& line : lines) {
    line = any_text_of({"a", " ", "\t", "\r.", "\f", "\u0085", "\u2028", "ä", "\u0301", "한", "😀", "\uFFFD"});
    bytes += line + (windows ? "\r\n" : "\n");
  }
  RC_ASSERT(read(bytes) == lines);
}

RC_GTEST_PROP(LineReader, ReadsOrRefusesAnyBytesAsIconvDoesPackedOrNot, (uint8_t encoding, uint8_t place)) {
  const std::string mark = *rc::gen::element(""s, ""s, "\uFEFF"s, "\xFF\xFE"s, "\xFE\xFF"s, "\x1F\x8B"s);
  const std::string sound =
      any_text_of({"ab", "\n", "\r\n", "\r", "ä", "한", "😀", "\uFEFF", "\n\0"s, "\0\n"s});
  check_reader(mark + "x\n" + sound + *rc::gen::resize(4, rc::gen::arbitrary<std::string>()), encoding,
               place);
}

}  // namespace
}  // namespace heddle
