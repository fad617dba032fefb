/// What the program says of itself, and what it installs.
#include "tests/support/program.hpp"

namespace heddle {
namespace {

TEST(Help, TheOptionReferenceIsWhatTheProgramWrites) {
  EXPECT_EQ(contents(in_source("docs/options.md")), output_of({"help", "--format", "markdown"}))
      << "run: build/heddle help --format markdown >docs/options.md";
  EXPECT_EQ(output_of({"help", "bleu"}), output_of({"bleu", "--help"}));
}

TEST(Help, TheVersionNamesTheCommitAndTheLibraries) {
  EXPECT_THAT(output_of({"--version"}),
              testing::MatchesRegex("heddle [0-9.]+\ncommit +([0-9a-f]{12}(-dirty)?|unknown)\nMPI "
                                    "+[^\n]*[0-9]\\.[^\n]*\nHDF5 +[0-9.]+\n"
                                    "oneDNN +[0-9.]+\nCUDA +([0-9.]+|none)\nNCCL +([0-9.]+|none)\n"));
}

TEST(Help, BashCompletesCommandsFlagsAndChoices) {
  const Scratch folder;
  const std::string script = folder.write("heddle", output_of({"help", "--format", "bash"}));
  const auto offered = [&](const Words& typed) {
    const char* complete =
        R"(source "$0"; COMP_WORDS=(heddle "$@") COMP_CWORD=$#; _heddle; echo -n "${COMPREPLY[*]}")";
    return run(Words{"bash", "-c", complete, script} + typed).out;
  };
  EXPECT_EQ(offered({"tra"}), "train translate");
  EXPECT_EQ(offered({"translate", "run", "--be"}), "--beam");
  EXPECT_EQ(offered({"train", "--model.norm", "p"}), "post pre");
  EXPECT_EQ(offered({"submit", "--nodes", "2", "--", "train", "--model.he"}), "--model.heads");
  EXPECT_EQ(offered({"train", "--data", ""}), "");
}

TEST(Install, GivesAProgramWithItsConfigsManPageAndCompletion) {
  const Scratch prefix;
  const std::filesystem::path build = std::filesystem::path(program().front()).parent_path();
  ASSERT_THAT(run({"cmake", "--install", build, "--prefix", prefix.path()}), Exits(0));
  EXPECT_THAT(run({"env", "-i", "-C", "/", prefix / "bin/heddle", "plan", "--config", "big", "--ranks", "8",
                   "--gpu", "h100"}),
              Exits(0));
  EXPECT_EQ(contents(prefix / "share/heddle/configs/base.ini"), contents(in_source("configs/base.ini")));
  EXPECT_THAT(contents(prefix / "share/man/man1/heddle.1"), testing::HasSubstr("\n.SH HEDDLE TRANSLATE\n"));
  EXPECT_THAT(contents(prefix / "share/bash-completion/completions/heddle"),
              testing::HasSubstr("complete -o"));
}

}  // namespace
}  // namespace heddle
