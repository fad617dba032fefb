/// `heddle prepare --train-labelled`: tables as people save them, and what becomes of their labels.
#include "io/data/dataset.hpp"
#include "io/storage/hdf5.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/program.hpp"

namespace heddle {
namespace {

using namespace testing;

class LabelledTables : public Test {
 protected:
  Outcome prepare(const std::string& table, const Words& more = {}) const {
    return run_heddle(Words{"prepare", "--train-labelled", folder.write("table", table), "--vocab-size=300",
                            "--force", "--out", folder / "data"} +
                      more);
  }

  Words validating(const std::string& table) const {
    return {"--valid-labelled", folder.write("valid", table)};
  }

  Dataset dataset() const { return Dataset(folder / "data"); }

  /// Each training row as its texts, an equals sign and its label.
  Words rows_from(const std::string& table, const Words& more = {}) const {
    EXPECT_THAT(prepare(table, more), Exits(0)) << table;
    const Dataset data = dataset();
    std::vector<int64_t> numbers;
    while (std::ssize(numbers) < data.training_totals().pairs) numbers.push_back(std::ssize(numbers));
    const Corpus stored = data.data_source(1).fetch(numbers);
    Words rows;
    for (const int64_t i : numbers) {
      const std::span ids = stored[i].target;
      const auto end = std::ranges::find(ids, data.vocabulary().eos());
      std::string row = data.vocabulary().decode({ids.begin(), end});
      if (end + 1 != ids.end()) row += '|' + data.vocabulary().decode({end + 1, ids.end() - 1});
      rows.push_back(row + '=' + data.labels().at(stored[i].source.front()));
    }
    return rows;
  }

  Scratch folder;
};

TEST_F(LabelledTables, SayWhenTheSecondTextOfAPairIsLeftOut) {
  EXPECT_THAT(
      prepare("premise,hypothesis,label\na,b,0\nc,d,1\n", {"--text-column=premise", "--label-column=label"}),
      Exits(0, "'hypothesis' is left out"));
}

TEST_F(LabelledTables, GiveTheSameRowsHoweverTheyWereSaved) {
  for (const char* table :
       {"text,label\n\"good, yes\",1\nbad,0\nfine,1\ndull,0\n",
        "\uFEFFLabel;Review\r\n1;good, yes\r\n 0 ;bad\r\n;\r\n1;fine\r\n0;dull",
        "My reviews\n\nid\tsentence\tlabel\n7\tgood, yes\t1\n8\tbad\t0\n9\tfine\t1\n10\tdull\t0\n",
        "1\tgood, yes\n0\tbad\n1\tfine\n0\tdull\n", "문장\t감정\ngood, yes\t1\nbad\t0\nfine\t1\ndull\t0\n",
        R"({"text": "good,\nyes", "label": 1, "by": "me"}
           {"label": "0", "text": "bad"}
           {"text": "fine", "label": 1}
           {"text": "dull", "label": 0})"}) {
    EXPECT_THAT(rows_from(table), ElementsAre("good, yes=1", "bad=0", "fine=1", "dull=0")) << table;
  }
}

TEST_F(LabelledTables, KeepQuotationsInATsvAsText) {
  EXPECT_THAT(rows_from("text\tlabel\n\"so good\ta\nnot me\" he said\tb\nfine\ta\n"),
              ElementsAre("\"so good=a", "not me\" he said=b", "fine=a"));
}

TEST_F(LabelledTables, KeepLabelsAsTypedAndSortNumbersByValue) {
  EXPECT_THAT(rows_from("text,label\na,10\nb,007\nc,-1\nd,9\n"), ElementsAre("a=10", "b=007", "c=-1", "d=9"));
  EXPECT_THAT(dataset().labels(), ElementsAre("-1", "007", "9", "10"));
  EXPECT_THAT(rows_from("{\"text\": \"a\", \"label\": true}\n{\"text\": \"b\", \"label\": false}\n"),
              ElementsAre("a=true", "b=false"));
  EXPECT_THAT(rows_from("text,label\n좋아요,긍정\n悪い,否定的\nmeh,Not sure\n"),
              ElementsAre("좋아요=긍정", "悪い=否定的", "meh=Not sure"));
  EXPECT_THAT(prepare("text,label\na,Good\nb,good\nc,bad\n"), Exits(0, "'Good' and 'good' are two classes"));
}

TEST_F(LabelledTables, HaveOneClassForLabelsThatLookAlike) {
  const std::string decomposed = "\u1100\u1161";
  EXPECT_THAT(rows_from("text,label\na," + decomposed + "\nb,가\nc,가\nd,no\u200B\ne,no\nf,no\ng,no\u00A0\n",
                        validating("text,label\nh," + decomposed + "\n")),
              ElementsAre("a=가", "b=가", "c=가", "d=no", "e=no", "f=no", "g=no"));
  EXPECT_THAT(dataset().validation().sources().tokens, ElementsAre(1));
}

TEST_F(LabelledTables, TakePairsOfTextsByTheirUsualHeadingsOrByFlags) {
  const Words pairs{"a|b=x", "c|d=y"};
  EXPECT_EQ(rows_from("hypothesis,premise,gold_label\nb,a,x\nd,c,y\n"), pairs);
  EXPECT_TRUE(dataset().has_second_texts());
  const std::string unusual = "p,q,r,s\na,b,x,0\nc,d,y,0\n";
  EXPECT_EQ(rows_from(unusual, {"--text-column=p", "--second-text-column=2", "--label-column=r"}), pairs);
  EXPECT_THAT(prepare(unusual), Exits(2, "3 'r'", "--text-column and --label-column"));
  EXPECT_THAT(prepare(unusual, {"--text-column=p", "--label-column=p"}), Exits(2, "column 1 is named twice"));
}

TEST_F(LabelledTables, DropTrainingRowsWithoutALabelOrATextAndListThem) {
  EXPECT_THAT(rows_from("text,label\na,x\nb,\n,y\nc,y\n"), ElementsAre("a=x", "c=y"));
  EXPECT_THAT(contents(folder / "data/dropped.csv"),
              AllOf(HasSubstr(",3,no label,"), HasSubstr(",4,empty,")));
  EXPECT_THAT(rows_from(R"({"text": "a", "label": 1}
                           {"text": "b", "label": null}
                           {"text": "c", "label": 2})"),
              ElementsAre("a=1", "c=2"));
}

TEST_F(LabelledTables, AreRefusedWhereTheLabelsAreNoClassesAndLeaveNoDataset) {
  const std::string sound = "text,label\na,x\nb,y\n";
  std::string scores = "text,label\n";
  std::string names = scores;
  for (int i = 0; i < 30; ++i) {
    scores += "a,0." + std::to_string(100 + i) + '\n';
    names += "a,n" + std::to_string(i) + '\n';
  }
  EXPECT_THAT(prepare("text,label\na,x\nb,x\n"), Exits(2, "all have the label 'x'"));
  EXPECT_THAT(prepare("text,label\na,\nb,\n"), Exits(2, "no usable labelled text", "2 without a label"));
  EXPECT_THAT(prepare(scores), Exits(2, "regression"));
  EXPECT_THAT(prepare(names), Exits(2, "30 different labels for 30 texts"));
  EXPECT_THAT(prepare(sound, validating("text,label\nc,x\nd,z\n")), Exits(2, "valid:3:", "the label 'z'"));
  EXPECT_THAT(prepare(sound, validating("text,label\nc,\nd,x\n")), Exits(2, "valid:2:", "has no label"));
  EXPECT_THAT(prepare(sound + "c,\"x\ty\"\n"), Exits(2, "table:4:", "a tab or a line end"));
  EXPECT_THAT(prepare(sound, {"--prefix=say:"}), Exits(2, "--prefix is not for --train-labelled"));
  EXPECT_FALSE(fs::exists(folder / "data"));
}

TEST_F(LabelledTables, HoldOutRowsWhoseFirstTextOrLabelIsRareOrShared) {
  // The rows that are held out are the tenth and the last.
  std::string table = "premise,hypothesis,label\n";
  for (int i = 0; i < 20; ++i)
    table += "same,h" + std::to_string(i) + (i == 19 ? ",rare\n" : i % 2 == 0 ? ",even\n" : ",odd\n");
  const std::string extra = folder.write("extra.csv", "premise,hypothesis,label\nother,h,odd\n");
  EXPECT_THAT(rows_from(table, {"--hold-out=2", "--valid-set", "extra", extra, extra}), SizeIs(18));
  EXPECT_THAT(dataset().labels(), ElementsAre("even", "odd", "rare"));
  EXPECT_THAT(dataset().validation_text(),
              ElementsAre(TextPair{"same\th9", "odd"}, TextPair{"same\th19", "rare"}));
  EXPECT_THAT(dataset().validation("extra").sources().tokens, ElementsAre(1));
}

TEST_F(LabelledTables, AreCleanedOfRepeatsAndOfValidationTexts) {
  const std::string table = "text,label\na,x\na,x\na,y\nb,y\nc,x\n#N/A,x\n";
  const Words valid = validating("text,label\nc,y\n");
  EXPECT_THAT(prepare(table, valid), Exits(0, "1 of the 1 validation texts are also in the training set"));
  EXPECT_THAT(rows_from(table, valid + Words{"--clean"}), ElementsAre("a=x", "a=y", "b=y"));
}

TEST_F(LabelledTables, NeedANewerFormatAndHaveTheirLabelsInTheFingerprint) {
  rows_from("text,label\na,x\nb,y\n");
  const std::string fingerprint = dataset().fingerprint();
  EXPECT_THAT(
      [&] {
        Hdf5Reader(folder / "data/dataset.h5", {"dataset index", 2, Format::Checksums::whole_file});
      },
      Refuses<InputError>("version 3"));
  rows_from("text,label\na,x\nb,z\n");
  EXPECT_NE(dataset().fingerprint(), fingerprint);
}

}  // namespace
}  // namespace heddle
