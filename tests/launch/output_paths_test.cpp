/// No command loses a file of the user's or of heddle's, or hides that it could not write one.
#include "tests/support/folder_listing.hpp"
#include "tests/support/saved_text.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

class Outputs : public testing::Test {
 protected:
  Outputs() { small.train("run", until_step(2) + exportable); }

  Outcome heddle(const Words& arguments, const Words& before = {}, const std::string& input = "") const {
    return run(Words{"env", "-C", small.folder().path()} + before + program() + arguments, input);
  }

  SmallRun small;
  const Words exportable{"--model.d-k", "6", "--model.d-v", "6"};
  const Words translate{"translate", "run",    "--input", "valid.src", "--extra-length",
                        "1",         "--beam", "1",       "--output"};
  const Words score{"score", "run", "--src", "valid.src", "--tgt", "valid.tgt", "--output"};
};

TEST_F(Outputs, NothingIsWrittenOverAFileOfADatasetARunOrACheckpoint) {
  ASSERT_THAT(heddle({"export", "run", "--out", "hf"}), Exits(0));
  fs::create_symlink(small.path("run/metrics.jsonl"), small.path("link.html"));
  const auto before =
      std::tuple(listing(small.path("data")), listing(small.path("run")), listing(small.path("hf")));
  const std::vector<Words> commands{translate,
                                    score,
                                    {"translate", "run", "--attention"},
                                    {"average", "run/checkpoints/step-2", "--force", "--out"},
                                    {"import", "hf", "--force", "--out"},
                                    {"report", "run", "--out"},
                                    small.training("other") + Words{"--trace"}};
  for (const Words& command : commands) {
    for (const char* path :
         {"data/vocabulary.model", "data/train-00000.h5", "run/config.ini", "run/model.h5",
          "run/best/index.h5", "run/checkpoints/step-2/new.html", "link.html", "hf/config.json"}) {
      EXPECT_THAT(heddle(command + Words{path}), Exits(2, path, "would overwrite")) << command.front();
    }
  }
  for (const Words& command :
       {Words{"export", "run", "--force"}, Words{"prepare", "--train-text", "valid.src", "--vocab", "data"},
        Words{"train", "--data", "data"}, Words{"sweep", "--data", "data", "--vary", "train.seed=1"}}) {
    EXPECT_THAT(heddle(command + Words{"--out", "run/checkpoints/step-2/in"}), Exits(2, "would overwrite"));
  }
  EXPECT_TRUE(before ==
              std::tuple(listing(small.path("data")), listing(small.path("run")), listing(small.path("hf"))));
  EXPECT_THAT(heddle(translate + Words{"run/test.out"}), Exits(0));
}

TEST_F(Outputs, AModelReplacesAnotherFileOnlyWithForce) {
  const Words average{"average", "run", "--out", "data.src"};
  const std::string corpus = contents(small.path("data.src"));
  EXPECT_THAT(heddle(average), Exits(2, "data.src", "--force"));
  EXPECT_EQ(contents(small.path("data.src")), corpus);
  EXPECT_THAT(heddle(average + Words{"--force"}), Exits(0));
  EXPECT_EQ(small.facts("data.src")["kind"], "model");
  EXPECT_THAT(heddle(average), Exits(0)) << "the same bytes again";
}

TEST_F(Outputs, TextReplacesOnlyTextAndOnlyOnceItIsWhole) {
  fs::copy(small.path("data/vocabulary.model"), small.path("pieces"));
  small.folder().write("corpus.gz", gzip("a corpus\n"));
  for (const char* name : {"pieces", "corpus.gz"})
    EXPECT_THAT(heddle(score + Words{name}), Exits(2, name, "would overwrite"));

  const fs::path old = small.folder().write("old", "k\xE4se\n");
  fs::permissions(old, fs::perms::owner_read | fs::perms::owner_write);
  const Words piped{"translate", "run", "--output", "old"};
  const std::string blanks(5000, '\n');
  EXPECT_THAT(heddle(piped, {}, blanks + "\xFF\n"), Exits(2, ":5001:"));
  EXPECT_EQ(contents(old), "k\xE4se\n");
  EXPECT_THAT(heddle(piped + Words{"--resume"}, {}, blanks), Exits(0, "resuming after line"));
  EXPECT_EQ(contents(old), blanks);
  EXPECT_EQ(fs::status(old).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_FALSE(fs::exists(small.path("old.heddle-unfinished")));
}

TEST_F(Outputs, AnOldFileKeepsItsRecordUntilItIsReplaced) {
  const Words piped{"translate", "run", "--output", "out", "--extra-length", "1"};
  ASSERT_THAT(heddle(piped, {}, "ba\n"), Exits(0));
  const std::string blanks(5000, '\n');
  ASSERT_THAT(heddle(piped, {}, blanks + "\xFF\n"), Exits(2));
  fs::remove(small.path("out.heddle-unfinished"));
  EXPECT_THAT(heddle(piped + Words{"--resume"}, {}, blanks), Exits(2, "another input"));
  for (int times = 0; times < 2; ++times) {
    EXPECT_THAT(heddle(translate + Words{std::string(250, 'x')}), Exits(0));
    EXPECT_THAT(heddle({"report", "run", "--out", "page"}), Exits(0));
  }
}

TEST_F(Outputs, TrainingSparesTheFilesInAFolderOfTheUsers) {
  for (const std::string name :
       {"data.json", "status.json", "origin", "data-paths", "config.ini", "metrics.jsonl", "best", "STOP",
        ".lock", "checkpoints/unfinished-3/mine", "validation/step-0.txt", "validation/step-5.txt"}) {
    fs::remove_all(small.path("mine"));
    fs::create_directories(fs::path(small.path("mine/" + name)).parent_path());
    small.folder().write("mine/" + name, "{\"mine\": true}\n");
    const auto before = listing(small.path("mine"));
    EXPECT_THAT(heddle(small.training("mine")), Exits(2, "was not written by heddle")) << name;
    EXPECT_TRUE(listing(small.path("mine")) == before) << name;
  }
  fs::rename(small.path("mine/validation/step-5.txt"), small.path("mine/validation/step-5.md"));
  small.folder().write("mine/train.log", "the shell's\n");
  EXPECT_THAT(heddle(small.training("mine") + until_step(1)), Exits(0));
  EXPECT_TRUE(fs::exists(small.path("mine/validation/step-5.md")));
}

TEST_F(Outputs, AnExportLeavesNoFileOfTheOneThatItReplaces) {
  const SmallRun text(SmallRun::Data::text);
  text.train("gpt", Words{"--model.kind", "decoder", "--model.norm", "pre"} + exportable + until_step(1));
  for (const auto& [first, second] :
       {std::pair(text.path("gpt"), small.path("run")), {small.path("run"), text.path("gpt")}}) {
    for (const auto& [model, folder] : {std::pair(first, "both"), {second, "both"}, {second, "alone"}}) {
      fs::create_directory(small.path(folder));
      small.folder().write(folder + std::string("/README.md"), "mine");
      ASSERT_THAT(heddle({"export", model, "--force", "--out", folder}), Exits(0));
    }
    EXPECT_TRUE(listing(small.path("both")) == listing(small.path("alone")));
    for (const char* folder : {"both", "alone"}) fs::remove_all(small.path(folder));
  }
}

TEST_F(Outputs, AQuotaThatOnlyCloseOrFsyncReportsIsAFailure) {
  for (const std::string call : {"close", "fsync"}) {
    for (const Words& command : {translate, score, Words{"average", "run", "--out"},
                                 Words{"export", "run", "--out"}, Words{"report", "run", "--out"},
                                 Words{"prepare", "--train-text", "valid.src", "--vocab", "data", "--out"}}) {
      const std::string name = "over-quota-" + call + command.front();
      EXPECT_THAT(heddle(command + Words{name}, with_failing(call, EDQUOT, "/" + name)),
                  Exits(1, "quota exceeded"))
          << name;
    }
    for (const std::string file : {"metrics.jsonl", "config.ini", "model.h5", "rank-00000.h5"}) {
      EXPECT_THAT(heddle(small.training(call + '-' + file.front() + file.back()) + until_step(1),
                         with_failing(call, EDQUOT, "/" + file)),
                  Exits(1, "quota exceeded"))
          << call << file;
    }
  }
  const Words redirected{"sh", "-c", R"(exec "$@" >redirected)", "sh"};
  EXPECT_THAT(heddle(translate + Words{"-"}, redirected + with_failing("close", EDQUOT, "/redirected")),
              Exits(1, "standard output"));
}

}  // namespace
}  // namespace heddle
