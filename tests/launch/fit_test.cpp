/// `heddle fit`, on tables from a known law and on a sweep.
#include <fmt/format.h>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;
using nlohmann::json;

double known_loss(double parameters, double tokens) {
  return 1.7 + 400 / std::pow(parameters, 0.34) + 410 / std::pow(tokens, 0.28);
}

std::string table_of_known_losses() {
  std::string text = "name,Parameters,tokens,loss\n";
  for (const double parameters : {1e6, 4e6, 2e7, 1e8}) {
    for (const double tokens : {1e8, 1e9, 1e10})
      text += fmt::format("a run,{},{},{}\n", parameters, tokens, known_loss(parameters, tokens));
  }
  return text;
}

TEST(Fit, FindsTheLawOfATableAndItsBestRunForABudget) {
  const Scratch folder;
  const std::string table = folder.write("runs.csv", table_of_known_losses());
  const json fit = json::parse(output_of({"fit", table, "--flops", "6e19", "--json"}));
  EXPECT_NEAR(fit["E"], 1.7, 1e-3);
  EXPECT_NEAR(fit["alpha"], 0.34, 1e-3);
  EXPECT_NEAR(fit["beta"], 0.28, 1e-3);
  const double parameters = fit["optimal"]["parameters"], tokens = fit["optimal"]["tokens"];
  EXPECT_NEAR(parameters * tokens / 1e19, 1, 1e-6);
  EXPECT_NEAR(fit["optimal"]["loss"], known_loss(parameters, tokens), 1e-3);
  for (const double times : {0.9, 1.1})
    EXPECT_GT(known_loss(parameters * times, tokens / times), known_loss(parameters, tokens));
  EXPECT_THAT(fit["cautions"], IsEmpty());
  EXPECT_THAT(run(program() + Words{"fit", table, "--flops", "1e23"}), Exits(0, "far beyond the runs"));
}

TEST(Fit, ReadsASpreadsheetsSemicolonsAndNamesWhatIsWrongWithATable) {
  const Scratch folder;
  const auto fit = [&](const std::string& text, const Words& more = {}) {
    return run(program() + Words{"fit", folder.write("runs.csv", text)} + more);
  };
  const std::string plain = table_of_known_losses();
  std::string german = plain;
  std::ranges::replace(german, ',', ';');
  std::ranges::replace(german, '.', ',');
  EXPECT_EQ(fit("\xEF\xBB\xBF" + german).out, fit(plain).out);
  EXPECT_THAT(fit(""), Exits(2, "is empty"));
  EXPECT_THAT(fit("size,loss\n1,2\n"), Exits(2, "parameters, loss, and tokens or flops"));
  EXPECT_THAT(fit(plain + "x,5,6,nan\n"), Exits(2, "runs.csv:14: loss is 'nan'"));
  EXPECT_THAT(fit(german + "x;20.000;6;3\n"), Exits(2, "runs.csv:14", "separators of thousands"));
  EXPECT_THAT(fit(plain, {"--drop-worst", "10"}), Exits(2, "cannot carry a fit"));
  EXPECT_THAT(fit(plain, {"--hours", "1"}), Exits(2, "need a sweep"));
}

TEST(Fit, PrintsACommandThatTrainsTheRunWhichItForecasts) {
  const SmallRun small;
  output_of(small.sweeping("sweep") + Words{"--model.d-model",
                                            "16",
                                            "--model.heads",
                                            "2",
                                            "--model.d-k",
                                            "8",
                                            "--model.d-v",
                                            "8",
                                            "--model.d-ff",
                                            "32",
                                            "--model.dropout",
                                            "0",
                                            "--train.warmup",
                                            "2",
                                            "--train.learning-rate",
                                            "0.004",
                                            "--train.schedule",
                                            "wsd",
                                            "--valid.bleu",
                                            "false",
                                            "--vary",
                                            "width=8,16,24,32",
                                            "--vary",
                                            "train.steps=5,10,20"});
  const Words fit{"fit", small.path("sweep"), "--data", small.path("data"), "--json"};
  const json next = json::parse(output_of(fit + Words{"--width", "40", "--tokens", "2000"}))["next"];
  std::string command = next["command"];
  command.replace(command.find("RUN"), 3, small.path("next")).replace(0, 6, program().back());
  ASSERT_THAT(run({"bash", "-c", command}), Exits(0));
  EXPECT_EQ(small.facts("next")["parameters"].get<double>(), next["parameters"].get<double>());
  double tokens = 0;
  for (const json& step : small.metrics("next")) tokens += step["tgt_tokens"].get<double>();
  EXPECT_NEAR(tokens, 2000, 300);

  const Words cluster{"--hours", "2", "--gpu", "h100", "--ranks", "16", "--ranks-per-node", "8"};
  const json planned = json::parse(output_of(fit + cluster));
  EXPECT_THAT(planned["next"]["command"].get<std::string>(),
              StartsWith("heddle submit --nodes 2 --gpus-per-node 8"));
  EXPECT_LT(planned["next"]["seconds"], 1.3 * 7200);
  EXPECT_THAT(planned["cautions"].dump(),
              AllOf(HasSubstr("repeat its data"), HasSubstr("parametrization mup")));
  EXPECT_THAT(run(program() + fit + Words{"--flops", "1e4"}), Exits(2, "too few for one step"));
}

}  // namespace
}  // namespace heddle
