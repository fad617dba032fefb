/// A config that is wrong, damaged or no config at all is named, with its line.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

Outcome plan_with(const std::string& bytes) {
  const Scratch folder;
  return run_heddle(
      {"plan", "--gpu", "h100", "--json", "--config", "tiny", "--config", folder.write("my.ini", bytes)});
}

TEST(Config, ErrorsNameTheFileAndTheLine) {
  EXPECT_THAT(plan_with("; a note\n\n[model]\nhaeds = 2\n"), Exits(2, "my.ini:4: ", "model.heads"));
  EXPECT_THAT(plan_with("[train]\r\nsteps = many\r\n"), Exits(2, "my.ini:2: train.steps: 'many'"));
  EXPECT_THAT(plan_with("# old\r[train]\rsteps = many\r"), Exits(2, "my.ini:3: train.steps: 'many'"));
  EXPECT_THAT(plan_with("[train]\nsteps = 1\nsteps = 2"), Exits(2, "my.ini:3: ", "twice"));
  EXPECT_THAT(plan_with("[train\nsteps = 1\n"), Exits(2, "my.ini:1: '[train'"));
  EXPECT_THAT(plan_with("[slurm]\nnode = 2\n"), Exits(2, "my.ini:2: ", "slurm.nodes"));
  EXPECT_THAT(plan_with("[slurm]\nnodes = 0\n"), Exits(2, "my.ini:2: slurm.nodes"));
}

TEST(Config, AForeignFileGetsAShortMessageThatNamesIt) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> files{
      {"\x89HDF\r\n\x1a\n", "an INI file in UTF-8"},
      {"\x7f"
       "ELF\2\1\0\0"s,
       "not text"},
      {"[model]\n\0\0\0\0"s, "not text"},
      {"# old\r[model]\rheads = 2\n", "tr '\\r' '\\n'"},
      {std::string(2 << 20, '#'), "too many for a config"},
      {std::string(5000, 'x') + " = 1", "unknown setting"},
      {"{\"model\": {\"heads\": 2}}", "key = value"},
  };
  for (const auto& [bytes, cause] : files) {
    const Outcome outcome = plan_with(bytes);
    EXPECT_THAT(outcome, Exits(2, "my.ini", cause));
    EXPECT_LT(outcome.err.size(), 500);
  }
}

TEST(Config, ASlurmSectionGivesPlanItsRanksAndChangesNoRun) {
  const std::string section = "[slurm]\nnodes = 4\nsetup = a\nsetup = b\n";
  const Outcome with = plan_with(section);
  EXPECT_THAT(with, Exits(0));
  EXPECT_EQ(with.out, run_heddle({"plan", "--gpu", "h100", "--json", "--config", "tiny", "--ranks", "4",
                                  "--ranks-per-node", "1"})
                          .out);
  const SmallRun small;
  const Words step{"--train.steps", "1"};
  small.train("with", step + Words{"--config", small.folder().write("site.ini", section)});
  small.train("without", step);
  EXPECT_TRUE(small.same_model("with", "without"));
}

}  // namespace
}  // namespace heddle
