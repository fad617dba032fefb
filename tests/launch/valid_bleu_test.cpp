/// BLEU and chrF during training.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

struct Split {
  std::string name;
  int ranks;
  Words layout = {};
};

std::ostream& operator<<(std::ostream& stream, const Split& split) { return stream << split.name; }

const Words with_bleu = {"--valid.bleu", "true", "--valid.beam", "2"};

class ValidationBleu : public testing::TestWithParam<Split> {};

TEST_P(ValidationBleu, EqualsTranslateThenBleu) {
  const SmallRun small;
  // One process is quicker at learning some words, and the layout takes the last step.
  small.train("run", {"--train.steps", "59", "--train.learning-rate", "0.01"});
  const Outcome outcome = run(program(GetParam().ranks) + small.training("run") + GetParam().layout +
                              with_bleu + Words{"--train.steps", "60", "--train.learning-rate", "0.01"});
  ASSERT_THAT(outcome, Exits(0));
  const std::string translations = output_of({"translate", small.path("run"), "--device", "cpu", "--threads",
                                              "1", "--beam", "2", "--input", small.path("valid.src")});
  const auto expected = nlohmann::json::parse(
      output_of({"bleu", "-", "--ref", small.path("valid.tgt"), "--json"}, translations));
  const nlohmann::json last = small.metrics("run").back();
  EXPECT_GT(expected["bleu"], 0);
  EXPECT_EQ(last.at("valid_bleu"), expected["bleu"]);
  EXPECT_EQ(last.at("valid_chrf"), expected["chrf"]);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("step 60  validation .*  BLEU [0-9.]+  chrF [0-9.]+\n"));
}

INSTANTIATE_TEST_SUITE_P(
    On, ValidationBleu,
    testing::Values(Split{"one_rank", 1}, Split{"data3", 3}, Split{"tensor2", 2, {"--parallel.tensor", "2"}},
                    Split{"pipeline3", 3, {"--parallel.pipeline", "3"}}, Split{"all_three", 8, two_by_two},
                    Split{"zero3_on_all_three", 8, two_by_two + Words{"--parallel.zero", "3"}}),
    testing::PrintToStringParamName());

TEST(Validation, TranslatesOnlyIfAskedAndLeavesTheTrainingBitsAsTheyAre) {
  const SmallRun small;
  const Words both = two_by_two + Words{"--train.steps", "4", "--valid.every", "2"};
  Metrics plain = small.train("plain", both, 4);
  Metrics scored = small.train("scored", both + with_bleu, 4);
  ASSERT_EQ(scored.size(), 4U);
  for (size_t i = 0; i < scored.size(); ++i) {
    for (const char* key : {"valid_bleu", "valid_chrf"}) EXPECT_EQ(scored[i].erase(key), i % 2);
    EXPECT_EQ(scored[i].size(), plain.at(i).size());
  }
  EXPECT_TRUE(same_curve(scored, plain, 0, 0));
  EXPECT_EQ(tensors_of(small.path("scored/model.h5")), tensors_of(small.path("plain/model.h5")));
}

}  // namespace
}  // namespace heddle
