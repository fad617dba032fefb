/// Documents through `prepare`: where they end, and what is kept of their layout.
#include <nlohmann/json.hpp>

#include "io/data/dataset.hpp"
#include "io/text/csv.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/program.hpp"

namespace heddle {
namespace {

class PrepareText : public testing::Test {
 protected:
  Outcome prepare(const Words& flags, const std::string& input = "") const {
    const Words size = std::ranges::count(flags, "--vocab") > 0 ? Words{} : Words{"--vocab-size", "320"};
    return run(program() + Words{"prepare", "--force", "--out", out_} + size + flags, input);
  }

  /// The parts that are stored for training.
  Words parts_of(const std::string& name, const std::string& bytes, const Words& flags = {}) const {
    EXPECT_THAT(
        prepare(Words{"--train-text", name == "-" ? name : scratch_.write(name, bytes).string()} + flags,
                bytes),
        Exits(0));
    const Dataset dataset(out_);
    const Corpus corpus = training_pairs(dataset);
    Words parts;
    for (int64_t i = 0; i < corpus.size(); ++i)
      parts.push_back(dataset.vocabulary().decode_document(corpus[i].target));
    return parts;
  }

  static std::string json_lines(const Words& documents) {
    std::string bytes;
    for (const std::string& text : documents)
      bytes += nlohmann::json{{"id", "x"}, {"text", text}}.dump() + '\n';
    return bytes;
  }

  const Words code_{"if a:\n    f()\n    g()\n", "if a:\n    f()\ng()\n", "  \"x\",\ty \n\n\tz"};
  Scratch scratch_;
  fs::path out_ = scratch_ / "data";
};

TEST_F(PrepareText, CellsKeepTheirLayoutWhateverTheFileIsCalled) {
  Words documents = code_;
  documents.emplace_back("verse");
  for (int i = 0; i < 120; ++i) documents.back() += "\na";
  documents.emplace_back("one; line");
  std::string csv = "id,text\n";
  std::string tsv = "id\ttext\n";
  std::string one_column = "text\n";
  for (const std::string& text : documents) {
    csv += "1," + csv_cell(text) + '\n';
    tsv += "1\t" + csv_cell(text) + '\n';
    one_column += csv_cell(text) + '\n';
  }
  const std::string rows = json_lines(documents);
  const std::string zip = run({"zip", "-qj", "-", scratch_.write("inner.csv", csv)}).out;
  for (const auto& [name, bytes] :
       std::map<std::string, std::string>{{"t.jsonl", rows},
                                          {"-", rows},
                                          {"t.txt", "\n" + rows},
                                          {"t.csv", csv},
                                          {"t.tsv", tsv},
                                          {"one.csv", one_column},
                                          {"t.csv.xz", run({"xz", "-0"}, csv).out},
                                          {"t.zip", zip}}) {
    EXPECT_EQ(parts_of(name, bytes), documents) << name;
  }
  EXPECT_EQ(parts_of("t.txt", "{\"a\": 1}\n", {"--documents", "line"}), Words{"{\"a\": 1}"});
  EXPECT_EQ(parts_of("t.txt", "[1]\n{}\n"), (Words{"[1]", "{}"}));
}

TEST_F(PrepareText, APlainFileHasADocumentInEachLineOrParagraphOrIsOne) {
  const std::string text = "\nif a:\r\n\tf()\n \n\n  g()\n\n";
  EXPECT_EQ(parts_of("t", text), (Words{"if a:", "\tf()", "  g()"}));
  EXPECT_EQ(parts_of("t", text, {"--documents", "paragraph"}), (Words{"if a:\n\tf()", "  g()"}));
  EXPECT_EQ(parts_of("t", text, {"--documents", "file"}), Words{"if a:\n\tf()\n \n\n  g()"});
  EXPECT_EQ(parts_of("t", text, {"--documents", "file", "--layout", "false"}), Words{"if a: f() g()"});
  EXPECT_EQ(
      parts_of("t", text,
               {"--documents", "paragraph", "--exclude", scratch_.write("test", "b\n\nif a:\n  f()\n")}),
      Words{"  g()"});
}

TEST_F(PrepareText, AStrayTabAmongManyLinesIsASpace) {
  std::string text = "a\tb\n";
  for (int i = 0; i < 200; ++i) text += "c d\n";
  EXPECT_EQ(parts_of("t", text).front(), "a b");
  EXPECT_FALSE(Dataset(out_).vocabulary().keeps_layout());
  EXPECT_EQ(parts_of("t", text, {"--layout"}).front(), "a\tb");
}

TEST_F(PrepareText, AVocabularyOfSentencesKeepsLayoutWithTheSamePieces) {
  parts_of("t", "if a: f() g()\n");
  const Vocabulary of_sentences = Dataset(out_).vocabulary();
  EXPECT_EQ(parts_of("-", json_lines(code_), {"--vocab", scratch_.write("v.model", of_sentences.bytes())}),
            code_);
  EXPECT_TRUE(Dataset(out_).vocabulary().same_tokens(of_sentences));
}

TEST_F(PrepareText, CleaningTellsLayoutsApart) {
  const std::string text = json_lines(code_ + Words{code_[0], "\u200B" + code_[1]});
  EXPECT_EQ(parts_of("-", text, {"--clean"}), code_);
  EXPECT_EQ(parts_of("-", text, {"--clean", "--layout", "false"}).size(), 2);
}

TEST_F(PrepareText, ValidationTextKeepsItsLineEnds) {
  ASSERT_THAT(prepare({"--train-text", "-", "--valid-text", scratch_.write("v", json_lines(code_))},
                      json_lines({code_[1]})),
              Exits(0, "2 of the 3 validation texts", "keeps layout"));
  const Dataset dataset(out_);
  const Corpus corpus = dataset.validation();
  ASSERT_EQ(dataset.validation_text().size(), code_.size());
  for (int64_t i = 0; i < corpus.size(); ++i) {
    EXPECT_EQ(dataset.validation_text()[i].target, code_[i]);
    EXPECT_EQ(dataset.vocabulary().decode_document(corpus[i].target), code_[i]);
  }
}

TEST_F(PrepareText, CuttingToTheContextLosesNoLayout) {
  std::string document;
  for (int i = 0; i < 30; ++i) document += code_[i % 3];
  ASSERT_GT(parts_of("-", json_lines({document}), {"--context", "12"}).size(), 10);
  const Dataset dataset(out_);
  EXPECT_LE(dataset.training_totals().longest_target, 12);
  EXPECT_EQ(dataset.vocabulary().decode_document(training_pairs(dataset).targets().tokens), document);
}

}  // namespace
}  // namespace heddle
