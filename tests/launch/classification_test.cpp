/// Classifiers, and decoders that learn answers: training on any layout, `--init`, and `classify`.
#include "io/storage/files.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

class Classifier : public Test {
 protected:
  /// The validation texts, with a tab between the two of a pair.
  std::string texts() const { return output_of({"inspect", small.path("data"), "--validation=source"}); }

  Words classifying(const std::string& name) const {
    return {"classify", small.path(name), "--device=cpu", "--threads=1"};
  }

  /// Another dataset, in which the labels a, i and u have these names.
  std::string relabelled(const std::string& name, const std::map<char, std::string>& names) const {
    std::string table;
    for (const std::string& row : lines_of(labelled_table(30, 1)))
      table += (table.empty() ? row : row.substr(0, row.size() - 1) + names.at(row.back())) + '\n';
    output_of({"prepare", "--train-labelled", small.folder().write(name + ".tsv", table), "--vocab",
               small.path("data"), "--out", small.path(name)});
    return small.path(name);
  }

  /// One step that is too small to see.
  Outcome tune(const std::string& from, const std::string& data, const std::string& name) const {
    return run_heddle({"train", "--init", small.path(from), "--config=fine-tune", "--data", data, "--out",
                       small.path(name), "--train.steps=1", "--train.learning-rate=1e-12", "--device=cpu",
                       "--threads=1"});
  }

  std::vector<float> tensor(const std::string& name, const std::string& tensor) const {
    return tensors_of(small.path(name + "/model.h5")).at(tensor);
  }

  static auto all_but(const std::vector<float>& values) { return Pointwise(FloatNear(1e-8), values); }

  const SmallRun small{SmallRun::Data::labels};
  const Words encoder{"--model.kind=encoder", "--model.encoder-layers=1"};
};

TEST_F(Classifier, LearnsAndValidatesAsClassifyPredicts) {
  const Words learn{"--train.steps=60", "--train.learning-rate=0.005", "--valid.every=3",
                    "--valid.metric=accuracy", "--checkpoint.average=1"};
  const Metrics steps = small.train("run", encoder + learn);
  const Words truth = lines_of(output_of({"inspect", small.path("data"), "--validation=target"}));
  const Words found = lines_of(output_of(classifying("run") + Words{"--top-k=5"}, texts()));
  ASSERT_THAT(found, AllOf(SizeIs(23), Each(MatchesRegex("([aiu]\t[01]\\.[0-9]{6}\t?){3}"))));
  double right = 0;
  double nll = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    right += found[i].starts_with(truth[i]) ? 1 : 0;
    nll -= std::log(std::stod(found[i].substr(found[i].find(truth[i]) + 2)));
  }
  EXPECT_GE(right, 21);
  EXPECT_EQ(steps.back()["valid_accuracy"], right / 23);
  EXPECT_NEAR(steps.back()["valid_nll"], nll / 23, 1e-4);

  const auto best =
      std::ranges::max_element(steps, {}, [](const auto& step) { return step.value("valid_accuracy", 0.0); });
  const nlohmann::json facts = small.facts("run");
  EXPECT_EQ(facts["best"]["metric"], "accuracy");
  EXPECT_EQ(facts["best"]["step"], (*best)["step"]);
  EXPECT_THAT(facts["settings"]["labels"].get<Words>(), ElementsAre("a", "i", "u"));
  EXPECT_EQ(small.facts("data")["labels"], facts["settings"]["labels"]);
}

TEST_F(Classifier, ReadsJsonLinesAndIsCountedWithItsHeadInASweep) {
  small.train("run", encoder + until_step(1));
  const std::string rows = R"({"label": "a", "text": "ba", "text_pair": "ki"})"
                           "\n\"mu\"\n";
  EXPECT_EQ(output_of(classifying("run") + Words{"--input", small.folder().write("rows.jsonl", rows)}),
            output_of(classifying("run") + Words{"--pairs=true"}, "ba\tki\nmu\n"));
  EXPECT_THAT(run(program() + classifying("run"), "\n"), Exits(0, "it is blank"));

  output_of({"sweep", "--init", small.path("run"), "--data", small.path("data"), "--train.steps=1",
             "--vary=train.seed=1,2", "--device=cpu", "--threads=1", "--out", small.path("sweep")});
  EXPECT_THAT(read_file(small.path("sweep/results.csv"), 1 << 20),
              HasSubstr(',' + small.facts("run")["parameters"].dump() + ','));
}

TEST_F(Classifier, RefusesWhatDoesNotSuitLabels) {
  EXPECT_THAT(small.attempt("run", {"--valid.metric=bleu"}), Exits(2, "holds labelled texts", "accuracy"));
  EXPECT_THAT(small.attempt("run", {"--train.objective=next-token"}), Exits(2, "holds labelled texts"));
  EXPECT_THAT(small.attempt("run", {"--data", relabelled("other", {{'a', "a"}, {'i', "i"}, {'u', "x"}})}),
              Exits(2, "only datasets with the same labels"));
  EXPECT_THAT(small.attempt("run", {"--data", relabelled("same", {{'a', "a"}, {'i', "u"}, {'u', "i"}}),
                                    "--train.steps=1"}),
              Exits(0));
  EXPECT_THAT(run(program() + Words{"translate", small.path("run")}, "ba\n"), Exits(2, "classify"));

  const SmallRun pairs;
  EXPECT_THAT(pairs.attempt("run", {"--valid.metric=macro-f1"}), Exits(2, "judges labels"));
  pairs.train("run", until_step(1));
  EXPECT_THAT(run(program() + Words{"classify", pairs.path("run")}, "ba\n"), Exits(2, "translate"));
}

TEST_F(Classifier, KeepsItsHeadForTheSameLabelsAndElseGetsANewOne) {
  const std::string weight = "output/classifier/weight";
  const std::string pooler = "output/pooler/weight";
  small.train("first", encoder + until_step(2));
  EXPECT_THAT(tune("first", small.path("data"), "same"), Exits(0, "is kept"));
  EXPECT_THAT(tensor("same", weight), all_but(tensor("first", weight)));

  EXPECT_THAT(tune("first", relabelled("renamed", {{'a', "x"}, {'i', "y"}, {'u', "z"}}), "other"),
              Exits(0, "replaces the model's classifier", "new weights: " + weight));
  EXPECT_THAT(tensor("other", "output/classifier/bias"), all_but({0, 0, 0}));
  EXPECT_THAT(tensor("other", weight), Not(all_but(tensor("first", weight))));
  EXPECT_THAT(tensor("other", pooler), all_but(tensor("first", pooler)));

  output_of({"prepare", "--train-text", small.path("valid.src"), "--vocab", small.path("data"), "--out",
             small.path("text")});
  small.train("decoder", until_step(2) + Words{"--model.kind=decoder"});
  EXPECT_THAT(tune("decoder", small.path("text"), "writer"), Exits(0, "needs a language-model head"));
  EXPECT_THAT(tensor("writer", "embedding"), all_but(tensor("decoder", "embedding")));
  EXPECT_THAT(run(program() + Words{"generate", small.path("writer"), "--max-new-tokens=2"}, "ba\n"),
              Exits(0));
  EXPECT_THAT(tune("writer", small.path("data"), "again"),
              Exits(0, "replaces the model's language-model head"));
  EXPECT_TRUE(small.metrics("again").front().contains("valid_accuracy"));
}

TEST_F(Classifier, GivesALineForEachLineOnAnyLayoutAndResumes) {
  small.train("run", {"--model.kind=encoder"});
  const std::string input = small.folder().write("input", texts() + "\nno pair\n");
  const Words command = classifying("run") + Words{"--input", input, "--batch-tokens=40"};
  const Outcome alone = run_heddle(command);
  EXPECT_THAT(alone, Exits(0, "no tab"));
  const Words expected = lines_of(alone.out);
  ASSERT_THAT(expected, SizeIs(25));
  for (const Words& layout : {Words{}, {"--parallel.tensor=2"}}) {
    const Words found = lines_of(output_of(command + layout, "", 2));
    ASSERT_THAT(found, SizeIs(25));
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i].front(), expected[i].front());
      EXPECT_NEAR(std::stod(found[i].substr(2)), std::stod(expected[i].substr(2)), 1e-5);
    }
  }

  const Words resume = command + Words{"--output", small.path("labels"), "--resume"};
  output_of(resume);
  fs::resize_file(small.path("labels"), 60);
  EXPECT_THAT(run_heddle(resume + Words{"--top-k=2"}), Exits(2, "--top-k"));
  output_of(resume);
  EXPECT_EQ(contents(small.path("labels")), alone.out);
}

TEST_F(Classifier, HasItsAccuracyInSweepsAndReports) {
  const std::string table = output_of(small.sweeping("sweep") + encoder + Words{"--vary", "train.seed=1,2"});
  EXPECT_THAT(table, AllOf(HasSubstr("accuracy"), HasSubstr("macro-F1"), Not(HasSubstr("BLEU"))));
  const std::vector<ResultRow> rows = small.results("sweep");
  double sum = 0;
  for (const ResultRow& row : rows) {
    const nlohmann::json last = small.metrics("sweep/" + row.at("name")).back();
    EXPECT_EQ(std::stod(row.at("accuracy")), last["valid_accuracy"]);
    EXPECT_EQ(std::stod(row.at("macro_f1")), last["valid_macro_f1"]);
    EXPECT_EQ(row.at("objective"), "classification");
    sum += std::stod(row.at("accuracy"));
  }
  EXPECT_DOUBLE_EQ(std::stod(rows.at(1).at("accuracy_mean")), sum / 2);
  EXPECT_THAT(run_heddle({"report", small.path("sweep"), "--out", small.path("page.html")}),
              AllOf(Exits(0), Not(Exits(0, "warning"))));
  EXPECT_THAT(contents(small.path("page.html")),
              AllOf(HasSubstr("validation accuracy"), HasSubstr(">macro-F1</th>"),
                    Not(HasSubstr("perplexity")), Not(HasSubstr("--valid.bleu"))));
}

struct TaskOnLayout {
  std::string name;
  SmallRun::Data data;
  Words model;
  int ranks;
  Words layout;
};

std::ostream& operator<<(std::ostream& stream, const TaskOnLayout& task) { return stream << task.name; }

class LabelsAndAnswers : public TestWithParam<TaskOnLayout> {};

TEST_P(LabelsAndAnswers, GiveTheRunOfOneProcessAndResumeToTheSameBits) {
  const TaskOnLayout& task = GetParam();
  const SmallRun small(task.data);
  const Words both = task.model + until_step(3) + Words{"--checkpoint.every=1", "--checkpoint.keep=3"};
  const Metrics alone = small.train("alone", both);
  const Metrics split = small.train("split", both + task.layout, task.ranks);
  EXPECT_TRUE(same_curve(split, alone));
  EXPECT_EQ(split.back().value("valid_accuracy", 0.0), alone.back().value("valid_accuracy", 0.0));
  EXPECT_TRUE(same_tensors(small.first_gradients("split"), small.first_gradients("alone"), 1e-4, 1e-7));
  const Tensors straight = tensors_of(small.checkpoint("split", 3));
  for (const int later : {2, 3}) fs::remove_all(small.checkpoint("split", later));
  fs::remove(small.path("split/model.h5"));
  EXPECT_THAT(small.attempt("split", both + task.layout, task.ranks), Exits(0, "resuming"));
  EXPECT_TRUE(tensors_of(small.checkpoint("split", 3)) == straight);
}

INSTANTIATE_TEST_SUITE_P(
    All, LabelsAndAnswers,
    Values(TaskOnLayout{"encoder_with_fewer_classes_than_ranks",
                        SmallRun::Data::labels,
                        {"--model.kind=encoder", "--model.token-types=2", "--train.label-smoothing=0.1"},
                        4,
                        {"--parallel.tensor=4"}},
           TaskOnLayout{"encoder_with_idle_ranks",
                        SmallRun::Data::labels,
                        {"--model.kind=encoder", "--train.batch-tokens=15"},
                        3,
                        {}},
           TaskOnLayout{"decoder", SmallRun::Data::labels, {"--model.kind=decoder"}, 4, two_by_two},
           TaskOnLayout{"encoder_decoder",
                        SmallRun::Data::labels,
                        {"--data.split-pieces=0.2"},
                        4,
                        {"--parallel.tensor=2", "--parallel.pipeline=2", "--parallel.schedule=zero-bubble"}},
           TaskOnLayout{"answers_on_all_three",
                        SmallRun::Data::pairs,
                        {"--model.kind=decoder", "--data.split-pieces=0.2"},
                        8,
                        two_by_two}),
    PrintToStringParamName());

TEST(Answers, KeepTheLineEndsThatTheDecoderHasLearned) {
  const SmallRun small;
  const Words decoder{"--model.kind=decoder", "--model.decoder-layers=1", "--device=cpu", "--threads=1"};
  const std::string documents = small.folder().write("documents.jsonl", R"({"text": "ba\n\tdi ku\n"})");
  output_of({"prepare", "--train-text", documents, "--vocab-size=300", "--out", small.path("documents")});
  output_of(Words{"train", "--config", small.path("small.ini"), "--data", small.path("documents"), "--out",
                  small.path("first"), "--train.steps=1"} +
            decoder);
  const Words prepare{"prepare",
                      "--train-pairs",
                      small.folder().write("pairs.csv", "source,target\nba:,\"di\n\tku\"\nku:,ba\n"),
                      "--vocab",
                      small.path("first"),
                      "--force",
                      "--out",
                      small.path("answers")};
  const Words tune = Words{"train",
                           "--init",
                           small.path("first"),
                           "--data",
                           small.path("answers"),
                           "--out",
                           small.path("tuned"),
                           "--config=fine-tune",
                           "--train.steps=80",
                           "--train.learning-rate=0.01",
                           "--train.batch-tokens=99"} +
                     decoder;
  output_of(prepare + Words{"--prefix=say"});
  EXPECT_THAT(run_heddle(tune), Exits(2, "--prefix", "a decoder reads its prompts as they are typed"));
  output_of(prepare);
  output_of(tune);
  EXPECT_EQ(output_of({"generate", small.path("tuned")}, "ba:\nku:\n"), "ba: di\n\tku\nku: ba\n");
}

}  // namespace
}  // namespace heddle
