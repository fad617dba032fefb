#include "io/data/text_files.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/program.hpp"
#include "tests/support/property.hpp"
#include "tests/support/saved_text.hpp"

namespace heddle {
namespace {

using Table = std::vector<TextPair>;

std::vector<InputPair> rows_of(const std::string& bytes, const TableForm& form, bool lenient) {
  const Scratch scratch;
  const PairSource source = TextFiles{.sources = {scratch.write("pairs", bytes)}, .form = form}.open(lenient);
  std::vector<InputPair> rows;
  for (InputPair pair; source(pair);) rows.push_back(pair);
  return rows;
}

Table table_of(const std::string& bytes, const TableForm& form = {}) {
  Table table;
  for (const InputPair& pair : rows_of(bytes, form, false)) table.push_back(pair.text);
  return table;
}

const Table two_pairs{{"Yes, \"now\"", "Ja; jetzt"}, {"two lines", "zwei"}};

TEST(PairTable, IsTheSameHoweverItWasSaved) {
  for (const char* form : {"\"Yes, \"\"now\"\"\",Ja; jetzt\n\"two\nlines\",zwei\n",
                           "\uFEFFen,de\r\n\"Yes, \"\"now\"\"\",Ja; jetzt\r\n,\r\n\r\n\"two\r\nlines\",zwei",
                           "sep=;\nEnglish;Deutsch\n\"Yes, \"\"now\"\"\";\"Ja; jetzt\"\ntwo lines;zwei\n",
                           "My glossary,,\n\nSource text,Target (de-DE),\n\"Yes, \"\"now\"\"\", \"Ja; "
                           "jetzt\",\ntwo lines,zwei,\n",
                           ",tgt,src\n0,Ja; jetzt,\"Yes, \"\"now\"\"\"\n,tgt,src\n1,zwei,two lines\n",
                           "\"Yes, \"\"now\"\"\"\tJa; jetzt\n\"two\nlines\"\tzwei\n",
                           "Yes, \"now\"\tJa; jetzt\ntwo lines\tzwei\n",
                           R"({"en": "Yes, \"now\"", "de": "Ja; jetzt", "id": 1})"
                           "\n\n"
                           R"({"de": "zwei", "en": "two\r\nlines"})",
                           R"(["Yes, \"now\"", "Ja; jetzt"])"
                           "\n"
                           R"(["two lines", "zwei"])"}) {
    EXPECT_EQ(table_of(form), two_pairs) << form;
  }
}

TEST(PairTable, TakesColumnsByHeadingNumberOrNestedKey) {
  const std::string csv = "Exported today\nid,Left,Right\n7,a,b\n";
  EXPECT_EQ(table_of(csv, {" right", "LEFT"}), (Table{{"b", "a"}}));
  EXPECT_EQ(table_of(csv, {"2", "3", true}), (Table{{"a", "b"}}));
  EXPECT_EQ(table_of("7\ta\tb\n", {"3", "2"}), (Table{{"b", "a"}}));
  const std::string json = R"({"id": "x", "translation": {"de": "b", "en": "a"}})";
  EXPECT_EQ(table_of(json, {"translation.en", "de"}), (Table{{"a", "b"}}));
  EXPECT_THAT([&] { table_of(csv, {"Left", "Wrong"}); }, Refuses<InputError>("no column Wrong", "3 'Right'"));
  EXPECT_THAT([&] { table_of(csv, {"2", "4"}); }, Refuses<InputError>("no column 4"));
  EXPECT_THAT([&] { table_of("a,a,b\n1,2,3\n", {"a", "b"}); }, Refuses<InputError>("more than one column a"));
  EXPECT_THAT([&] { table_of(json); }, Refuses<InputError>("2 'translation.de'", "--src-column"));
  EXPECT_THAT([&] { table_of("one line\nanother\n"); }, Refuses<InputError>("no two columns", "--train-src"));
  EXPECT_THAT([&] { table_of("[\n{}\n]\n"); }, Refuses<InputError>("one JSON array"));
}

TEST(PairTable, RefusesOneWhoseColumnsStandTheOtherWayRound) {
  const TableForm form;
  table_of("English (en-US),Deutsch\na,b\n", form);
  EXPECT_THAT([&] { table_of(R"({"DE": "b", "EN": "a"})", form); },
              Refuses<InputError>("the reverse", "--src-column"));
}

TEST(PairTable, RefusesARowWhoseCellsHaveSlipped) {
  for (const std::string row : {"Cat,Katze,b\n", "2,Yes, please,Ja bitte,\n"}) {
    EXPECT_THAT(
        [&] {
          table_of("id,en,de,note\n1,a,b,\n" + row, {"en", "de"});
        },
        Refuses<InputError>("pairs:3: the row has"));
  }
  EXPECT_EQ(table_of("en,de,note\na,b\nc,d\ne,f,g\n", {"en", "de"}).size(), 3);
}

TEST(PairTable, TellsAHeaderAndJsonFromText) {
  EXPECT_EQ(table_of("No\tNo\nYes\tJa\n").size(), 2);
  EXPECT_EQ(table_of("[{name}] left\t[{name}] ging\n").size(), 1);
  EXPECT_EQ(table_of("Englisch;Deutsch\nYes;Ja\n").size(), 1);
  EXPECT_EQ(table_of("translation.en,translation.de\nYes,Ja\n").size(), 1);
}

TEST(PairTable, FindsTheKeysPastAFirstRowThatLacksASide) {
  EXPECT_EQ(table_of(R"({"en": "a", "de": null})"
                     "\n"
                     R"({"en": "b", "de": "c"})"),
            (Table{{"a", ""}, {"b", "c"}}));
}

TEST(PairTable, DoesAsItIsToldWhereTheTextCouldMislead) {
  EXPECT_EQ(table_of("no,no\nyes,ja\n", {.header = false}).size(), 2);
  EXPECT_EQ(table_of("yes,ja\nno,no\n").size(), 2);
  EXPECT_EQ(table_of("\"a\"\t\"b\"\n", {.dialect = {.quoted = false}}), (Table{{"\"a\"", "\"b\""}}));
  EXPECT_EQ(table_of("a;b,c\n", {.dialect = {','}}), (Table{{"a;b", "c"}}));
  EXPECT_EQ(table_of("\"Go\tGeh\nnow.\"\tjetzt\n\"Hi,\" I said\tHallo\n"),
            (Table{{"\"Go", "Geh"}, {"now.\"", "jetzt"}, {"\"Hi,\" I said", "Hallo"}}));
}

TEST(PairTable, RefusesARowThatItCannotReadOrElseLosesOnlyThatRow) {
  const std::string csv = "\"a\nb\",c\nd,e,f\n\"g,h\n\"i\",j\nk\nl,m\nn,o\n\"p,q\n";
  EXPECT_THAT([&] { table_of(csv); },
              Refuses<InputError>("pairs:3: the row has 3 cells, and the others 2", "--drop invalid"));
  const auto invalid_lines = [](const std::string& bytes) {
    std::vector<int64_t> lines;
    for (const InputPair& pair : rows_of(bytes, {}, true)) {
      if (!pair.kept()) lines.push_back(pair.line);
    }
    return lines;
  };
  EXPECT_THAT(invalid_lines(csv), testing::ElementsAre(3, 4, 6, 9));
  EXPECT_THAT(invalid_lines(R"({"a":"1","b":"2"})"
                            "\n{\"a\":\n"
                            R"({"a":"1"})"
                            "\n"
                            R"({"a":[],"b":""})"
                            "\n" +
                            std::string(100000, '[')),
              testing::ElementsAre(2, 3, 4, 5));
}

TEST(PairTable, HasAPairForEachRowOfAQuotationThatSpansRows) {
  for (const Table& rows : {Table{{"\"Wait,", "„Warte,"}, {"by it,", "dort,"}, {"now.\"", "jetzt.“"}},
                            Table{{"a", "\"b"}, {"c", "d\""}}, Table{{"a", "\"b"}, {"c\"", "d"}}}) {
    for (const char delimiter : {'\t', '|'}) {
      std::string bytes;
      for (const TextPair& pair : rows) bytes += pair.source + delimiter + pair.target + '\n';
      EXPECT_EQ(table_of(bytes), rows) << bytes;
    }
  }
  // Far from the first quotes, which did enclose a cell.
  std::string late = "\"Hi, you\"\tHallo\n";
  for (int i = 0; i < 1500; ++i) late += "yes\tja\n";
  EXPECT_EQ(table_of(late + "\"Go\tGeh\nnow.\"\tjetzt\n").size(), 1503);
  EXPECT_EQ(table_of("id\ten\tde\n1\t\"a\nb\"\tc\n", {"en", "de"}), (Table{{"a b", "c"}}));
}

TEST(PairTable, KeepsTheQuotesOfSpeechThatFillsACell) {
  EXPECT_EQ(table_of("\"Go.\"\tGeh.\nHe went.\tEr ging.\n"),
            (Table{{"\"Go.\"", "Geh."}, {"He went.", "Er ging."}}));
  EXPECT_EQ(table_of("\"Go.\"\t\"Geh.\"\n\"Yes\"\t\"Ja\"\n"), (Table{{"Go.", "Geh."}, {"Yes", "Ja"}}));
}

TEST(PairTable, WhoseRowsEndInCarriageReturnsIsReadOrRefusedWithThatCause) {
  for (const char* form : {"en,de\ra,b\r\"c\",d\r", "a\tb\rc\td", "[\"a\",\"b\"]\r[\"c\",\"d\"]\r"}) {
    EXPECT_EQ(table_of(form), (Table{{"a", "b"}, {"c", "d"}})) << form;
  }
  for (const char* form : {"a\tb\rc\td\r\n", "en,de\r\"two\nlines\",zwei\rc,d\r"}) {
    EXPECT_THAT([&] { table_of(form); }, Refuses<InputError>("CR alone", "tr '\\r' '\\n'")) << form;
  }
  EXPECT_EQ(table_of("Yes, a\rb, c\tJa\nd\te\n"), (Table{{"Yes, a\rb, c", "Ja"}, {"d", "e"}}));
}

TEST(PairTable, KnowsJapaneseChineseAndKoreanHeadings) {
  for (const char* form :
       {"訳文,原文\nb,a\n", "原文,译文\na,b\n", "원문,번역문\na,b\n", "日本語,英語\na,b\n"}) {
    EXPECT_EQ(table_of(form), (Table{{"a", "b"}})) << form;
  }
}

std::string tmx_of(const std::string& units, const std::string& encoding = "UTF-8") {
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"{}\"?>\n<!DOCTYPE tmx SYSTEM \"tmx14.dtd\">\n"
      "<tmx version=\"1.4\"><header srclang=\"EN\"/><body>\n{}</body></tmx>",
      encoding, units);
}

std::string unit_of(std::initializer_list<std::pair<const char*, const char*>> segments) {
  std::string unit = "<tu><prop type=\"x\">no text</prop>";
  for (const auto& [language, text] : segments)
    unit += fmt::format("<tuv xml:lang=\"{}\"><note>none</note><seg>{}</seg></tuv>", language, text);
  return unit + "</tu>\n";
}

TEST(Tmx, GivesTheTextOfItsSegmentsHoweverItWasSaved) {
  const std::string units =
      unit_of(
          {{"ja-JP", "猫と犬"},
           {"en-US",
            "<bpt i=\"1\">&lt;b></bpt>cat<ept i=\"1\">&lt;/b></ept> &amp;<ph>&lt;br/></ph><hi>dog</hi>"}}) +
      unit_of({{"en-US", "two\nlines<ph>{1}<sub>x</sub></ph>"}, {"JA-jp", "<![CDATA[<二>]]>&#x884C;"}});
  const auto in = [&](const std::string& encoding, const std::string& declared) {
    return in_encoding(tmx_of(units, declared), encoding);
  };
  for (const std::string& form :
       {tmx_of(units), "\uFEFF" + tmx_of(units), tmx_of(units, "UTF-16"), in("utf-16", "UTF-16"),
        in("utf-16be", "UTF-16"), in("shift_jis", "Shift_JIS"), gzip(in("utf-16", "UTF-16"))}) {
    EXPECT_EQ(table_of(form), (Table{{"cat & dog", "猫と犬"}, {"two lines", "<二>行"}})) << form;
  }
}

TEST(Tmx, OfMoreLanguagesGivesTheTwoThatAreNamed) {
  const std::string tmx = tmx_of(unit_of({{"en", "a"}, {"zh-CN", "b"}, {"zh-TW", "c"}, {"de-DE", "d"}}) +
                                 unit_of({{"en", "e"}, {"zh-CN", "f"}}));
  EXPECT_THAT([&] { table_of(tmx); }, Refuses<InputError>("2 'zh-cn'", "--src-column"));
  EXPECT_EQ(table_of(tmx, {"zh_CN", "en"}), (Table{{"b", "a"}, {"f", "e"}}));
  const std::vector<InputPair> rows = rows_of(tmx, {"de", "en"}, false);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].text, (TextPair{"d", "a"}));
  EXPECT_TRUE(rows[1].drop == Drop::empty && rows[1].line == 5);
  EXPECT_THAT([&] { table_of(tmx, {"en", "zh"}); }, Refuses<InputError>("pairs:4:", "both zh-cn and zh-tw"));
  EXPECT_THAT([&] { table_of(tmx, {"en", "fr"}); }, Refuses<InputError>("no language 'fr'", "de-de"));
}

TEST(Tmx, ThatIsBrokenIsRefusedWithItsLine) {
  const auto with = [](const char* text) { return tmx_of(unit_of({{"en", text}, {"de", "b"}})); };
  EXPECT_THAT([&] { table_of(with("a & b")); }, Refuses<InputError>("pairs:4:", "not well-formed"));
  EXPECT_THAT([&] { table_of(with("a&nbsp;b")); }, Refuses<InputError>("pairs:4:", "&nbsp;"));
  EXPECT_THAT([&] { table_of(with("\xE4")); }, Refuses<InputError>("pairs:4:", "0xE4"));
  EXPECT_THAT([&] { table_of(with("a").substr(0, 200)); }, Refuses<InputError>("cut short"));
}

RC_GTEST_PROP(PairTable, GivesBackTheCellsThatWereWritten, ()) {
  const char delimiter = *rc::gen::element(',', ';', '\t');
  Table table(*rc::gen::inRange(1, 6));
  std::string bytes = std::string("en") + delimiter + "de\n";
  for (TextPair& pair : table) {
    for (std::string* cell : {&pair.source, &pair.target})
      *cell = "x" + any_text_of({"a", " ", "\t", "\"", ",", ";", "한"});
    bytes += csv_cell(pair.source) + delimiter + csv_cell(pair.target) + "\r\n";
  }
  RC_ASSERT(table_of(bytes) == table);
}

}  // namespace
}  // namespace heddle
