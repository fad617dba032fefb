#include "io/data/text_files.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch.hpp"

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

RC_GTEST_PROP(PairTable, GivesBackTheCellsThatWereWritten, ()) {
  const char delimiter = *rc::gen::element(',', ';', '\t');
  Table table(*rc::gen::inRange(1, 6));
  std::string bytes = std::string("en") + delimiter + "de\n";
  for (TextPair& pair : table) {
    for (std::string* cell : {&pair.source, &pair.target})
      *cell = "x" + any_text_of({"a", " ", "\t", "\"", ",", ";", "한"});
    bytes += text_cell(pair.source) + delimiter + text_cell(pair.target) + "\r\n";
  }
  RC_ASSERT(table_of(bytes) == table);
}

}  // namespace
}  // namespace heddle
