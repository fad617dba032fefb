/// `heddle translate` and `heddle score` under mpirun.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using testing::AllOf;

const Words two_shards = {"--parallel.tensor", "2"};

MATCHER_P(SaysOnce, words, "") {
  return arg.err.find(words) != std::string::npos && arg.err.find(words) == arg.err.rfind(words);
}

template <class... Parts>
auto FailsOnce(int status, const Parts&... parts) {
  return AllOf(Exits(status, parts...), SaysOnce("heddle:"));
}

/// When ranks fail, mpirun would wait two seconds before it ends.
Outcome attempt(const Words& command, const std::string& input = "") {
  return run(Words{"env", "OMPI_MCA_odls_base_sigkill_timeout=0"} + command, input);
}

std::vector<double> numbers_in(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& line : lines_of(text)) numbers.push_back(std::stod(line));
  return numbers;
}

/// The lines of --n-best without their scores, and the scores.
std::pair<Words, std::vector<double>> split_scores(const std::string& listing) {
  std::pair<Words, std::vector<double>> columns;
  for (std::string line : lines_of(listing)) {
    const size_t tab = line.find('\t');
    size_t length = 0;
    columns.second.push_back(std::stod(line.substr(tab), &length));
    columns.first.push_back(line.erase(tab, length));
  }
  return columns;
}

class Mpirun : public testing::Test {
 protected:
  void train(const Words& more = {}, int ranks = 1) const {
    small.train("run", Words{"--train.steps", "2"} + more, ranks);
  }

  Words command(const std::string& name) const {
    return {name, small.path("run"), "--device", "cpu", "--threads", "1"};
  }
  Words translating(const Words& more = {}) const {
    return command("translate") + Words{"--extra-length", "3"} + more;
  }
  Words scoring(const std::string& sources, const std::string& targets) const {
    return command("score") + Words{"--src", small.folder().write("src", sources), "--tgt",
                                    small.folder().write("tgt", targets)};
  }

  SmallRun small;
  std::string sentences = mirrored_text(5, 3).first + "\n" + mirrored_text(6, 4).first;
};

TEST_F(Mpirun, ListsTheNBestOfOneProcessAndWarnsOnce) {
  train();
  const Words listing = translating({"--n-best", "3", "--max-length", "6", "--batch-tokens", "12"});
  const Outcome alone = run(program() + listing, sentences);
  const Outcome split = run(program(4) + listing + two_shards, sentences);
  ASSERT_THAT(split, Exits(0, "longer than --max-length"));
  EXPECT_EQ(split.err, alone.err);
  const auto [texts, scores] = split_scores(split.out);
  EXPECT_EQ(texts, split_scores(alone.out).first);
  EXPECT_THAT(scores, testing::Pointwise(testing::DoubleNear(1e-4), split_scores(alone.out).second));
}

TEST_F(Mpirun, TakesFewerSentencesThanRanksOrNone) {
  train();
  EXPECT_EQ(output_of(translating({"--parallel.data", "3"}), "ba ku", 3), output_of(translating(), "ba ku"));
  const std::string old = small.folder().write("old", "stale\n");
  output_of(translating({"--output", old}), "", 2);
  EXPECT_EQ(contents(old), "");
  EXPECT_EQ(output_of(scoring("", ""), "", 2), "");
}

TEST_F(Mpirun, KeepsTheOrderOfMoreLinesThanItReadsAtOnce) {
  train();
  const std::string gap(4090, '\n');
  const std::string few = output_of(translating(), sentences);
  EXPECT_EQ(output_of(translating(), sentences + gap + sentences, 2), few + gap + few);

  std::vector<double> expected = numbers_in(output_of(scoring(sentences + "\n", sentences + "\n")));
  const std::vector<double> once(expected.begin(), expected.end() - 1);
  expected.resize(once.size() + gap.size(), expected.back());
  expected.insert(expected.end(), once.begin(), once.end());
  const std::string many = sentences + gap + sentences;
  EXPECT_THAT(numbers_in(output_of(scoring(many, many) + two_shards, "", 4)),
              testing::Pointwise(testing::DoubleNear(1e-4), expected));
}

TEST_F(Mpirun, EndsWithOneMessageWhenTheLeaderCannotReadOrWrite) {
  train();
  EXPECT_THAT(attempt(program(2) + translating(), "ba\nk\xE4se\n"), FailsOnce(2, ":2:", "0xE4"));
  EXPECT_THAT(attempt(program(2) + translating({"--output", small.path("no/such")})),
              FailsOnce(2, "No such file"));
  EXPECT_THAT(attempt(program(2) + translating({"--output", "/dev/full"}), "ba\n"),
              FailsOnce(1, "No space left"));
  EXPECT_THAT(attempt(program(2) + scoring("a\nb\n", "a\n")), FailsOnce(2, "has 2 lines", "has 1"));
}

TEST_F(Mpirun, RefusesALayoutThatDoesNotFitAndRanksWithOtherWords) {
  train({"--model.heads", "1"});
  EXPECT_THAT(attempt(program() + translating(two_shards)), FailsOnce(2, "the job has 1", "mpirun -np 2"));
  EXPECT_THAT(attempt(program(2) + translating(two_shards)), FailsOnce(2, "model.heads is 1"));
  const Words pair_and_one = program(2) + Words{"inspect", small.path("run"), ":", "-np", "1"} + program();
  EXPECT_THAT(attempt(pair_and_one + translating()),
              FailsOnce(2, "share one translate", "rank 2 'translate"));
}

TEST_F(Mpirun, RefusesRanksThatFindOtherModelsUnderOnePath) {
  train();
  std::filesystem::create_directory(small.path("host"));
  small.train("host/run", {"--train.steps", "1"});
  const Words translate = program() + Words{"translate", "run"};
  EXPECT_THAT(attempt(launcher(2) + Words{"-wdir", small.folder().path()} + translate +
                      Words{":", "-np", "1", "-wdir", small.path("host")} + translate),
              FailsOnce(2, "rank 2 finds another model"));
}

TEST_F(Mpirun, PassesOverACheckpointWhoseDamageOnlyAnotherRankSees) {
  train({"--checkpoint.every", "1"}, 2);
  std::filesystem::remove(small.path("run/model.h5"));
  flip_bit(small.checkpoint("run", 2) + "/rank-00001.h5", 5000);
  const Outcome outcome = run(program(2) + translating(two_shards), sentences);
  EXPECT_THAT(outcome, AllOf(Exits(0, "rank 1: ", "rank-00001.h5"), SaysOnce("passing over"),
                             SaysOnce("using " + small.checkpoint("run", 1))));
  EXPECT_EQ(outcome.out, output_of(translating(), sentences));
  EXPECT_THAT(attempt(program(2) + Words{"translate", small.checkpoint("run", 2)}),
              FailsOnce(2, "rank-00001.h5"));
}

}  // namespace
}  // namespace heddle
