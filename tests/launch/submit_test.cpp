/// What submit checks, writes and tells sbatch.
#include "io/runs/run_lock.hpp"
#include "parallel/core/host.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/mock_slurm.hpp"

namespace heddle {
namespace {

using namespace testing;
using Submit = WithMockSlurm;

TEST_F(Submit, TakesFlagsOverSlurmSectionsAndADryRunTouchesNothing) {
  small.folder().write(
      "site.ini",
      "[slurm]\nnodes = 3\ntime = 1.5h ; a note\naccount = a#1\ngpus-per-node = a100:4\n"
      "sbatch = mem=8G\nsbatch = --exclusive\nsetup = module purge; module load cuda # 12\n");
  const auto before = listing(small.folder().path());
  const Outcome outcome = submit({"--dry-run", "--nodes", "2", "--cpus-per-rank", "6", "--partition", "gpu",
                                  "--sbatch=--qos=long", "--setup", "ulimit -c 0"},
                                 {"--config", "site.ini", "--device", "auto"});
  EXPECT_THAT(outcome, Exits(0, "the job's settings", "d-ff = 53", "a forecast for 8 x a100,",
                             "--parallel.data 8", "s a step"));
  EXPECT_LT(lines_of(outcome.out).size(), 90);
  EXPECT_THAT(
      lines_of(outcome.out),
      IsSupersetOf({"#SBATCH --nodes=2", "#SBATCH --ntasks-per-node=4", "#SBATCH --gpus-per-node=a100:4",
                    "#SBATCH --cpus-per-task=6", "#SBATCH --time=90", "#SBATCH --partition=gpu",
                    "#SBATCH --mem=8G", "#SBATCH --exclusive", "#SBATCH --qos=long", "  '--account=a#1'",
                    "  'module purge; module load cuda # 12'", "  'ulimit -c 0'", "  --mpi=pmix",
                    "  --ntasks=8", "  --cpus-per-task=6"}));
  EXPECT_THAT(submit({"--dry-run", "--config", small.path("site.ini"), "--launcher", "mpirun"}).out,
              HasSubstr("mpirun\n  -np 12\n  --bind-to none\n  --map-by ppr:4:node\n"));
  EXPECT_EQ(listing(small.folder().path()), before);
  EXPECT_THAT(calls(""), IsEmpty());
}

TEST_F(Submit, AsksForTheCoresAndGpusThatTheCommandIsSetToUse) {
  const auto script = [&](const Words& options) {
    return submit(Words{"--dry-run", "--ranks-per-node", "2"} + options,
                  {"--threads", "6", "--device", "cuda"})
        .out;
  };
  EXPECT_THAT(script({}),
              AllOf(HasSubstr("#SBATCH --cpus-per-task=6\n"), HasSubstr("#SBATCH --gpus-per-node=2\n")));
  EXPECT_THAT(script({"--cpus-per-rank", "3", "--gpus-per-node", "0"}),
              AllOf(HasSubstr("#SBATCH --cpus-per-task=3\n"), Not(HasSubstr("--gpus-per-node"))));
  EXPECT_THAT(script({"--sbatch", "gres=gpu:2"}),
              AllOf(HasSubstr("--gres=gpu:2"), Not(HasSubstr("--gpus-per-node"))));
  EXPECT_THAT(submit_command(Words{"--dry-run", "--"} + small.sweeping("sweep") +
                             Words{"--vary", "machine.threads=2,5"})
                  .out,
              HasSubstr("#SBATCH --cpus-per-task=5\n"));
}

TEST_F(Submit, AsksForEnoughCoresAndMemoryBesideEachGpuUnlessTold) {
  const auto script = [&](const Words& options) {
    return submit(Words{"--dry-run", "--gpus-per-node", "8"} + options, {"--device", "auto"}).out;
  };
  EXPECT_THAT(script({}), AllOf(HasSubstr("#SBATCH --cpus-per-task=4\n"), HasSubstr("#SBATCH --mem=64G\n")));
  EXPECT_THAT(script({"--sbatch", "mem-per-gpu=1G", "--cpus-per-rank", "1"}),
              AllOf(HasSubstr("#SBATCH --cpus-per-task=1\n"), Not(HasSubstr("--mem="))));
  EXPECT_THAT(script({"--sbatch", "exclusive"}), Not(HasSubstr("--mem")));
  EXPECT_THAT(script({"--sbatch", "mem=default"}), Not(HasSubstr("--mem")));
  EXPECT_THAT(submit({"--dry-run", "--sbatch", "gres=gpu:1"}, {"--device", "auto"}).out,
              AllOf(HasSubstr("#SBATCH --cpus-per-task=4\n"), HasSubstr("#SBATCH --mem=8G\n")));
  EXPECT_THAT(submit({"--dry-run"}).out, Not(HasSubstr("--mem")));
}

TEST_F(Submit, RefusesTensorGroupsAcrossNodesUnlessTheyAreAskedFor) {
  const Words split{"--parallel.tensor", "2"};
  const Words nodes{"--dry-run", "--nodes", "2", "--ranks-per-node", "3"};
  EXPECT_THAT(submit(nodes, split), Exits(2, "would lie on several", "--tensor-across-nodes"));
  EXPECT_THAT(submit(nodes + Words{"--tensor-across-nodes"}, split), Exits(0));
  EXPECT_THAT(submit(nodes, {"--parallel.tensor", "3"}), Exits(0));
  const Words chosen{"--parallel.fit", "--parallel.data", "3", "--parallel.pipeline", "1"};
  EXPECT_THAT(submit(nodes, chosen), Exits(2, "no layout of 6 ranks"));
  EXPECT_THAT(submit(nodes + Words{"--tensor-across-nodes"}, chosen), Exits(0));
  EXPECT_THAT(submit(nodes, {"--parallel.auto"}).err, HasSubstr("tensor-across-nodes = false"));
}

TEST_F(Submit, FromWithinAnAllocationPassesNoneOfItsVariablesOn) {
  const Words inside{"SLURM_JOB_ID=7", "SLURM_STEP_NUM_TASKS=4", "PMIX_RANK=0", "SLURM_CONF=site.conf"};
  ASSERT_THAT(run(in_folder("/") + inside + program() + Words{"submit", "--pmi", "none", "--"} +
                  small.training("run")),
              Exits(0));
  EXPECT_THAT(lines_of(contents(mock / "sbatch.variables")), ElementsAre("SLURM_CONF"));
  EXPECT_THAT(contents(in_run("slurm/1/job.sh")), HasSubstr("--mpi=none"));
}

TEST_F(Submit, PreparesAndScores) {
  const Words prepare{"--",  "prepare", "--train-src", "data.src",   "--vocab-size",
                      "331", "--out",   "again",       "--train-tgt"};
  EXPECT_THAT(submit_command(prepare + Words{"absent"}), Exits(2, "absent does not exist"));
  EXPECT_THAT(submit_command(Words{"--nodes", "2"} + prepare + Words{"data.tgt"}), Exits(2, "one process"));
  ASSERT_THAT(submit_command(prepare + Words{"data.tgt"}), Exits(0));
  EXPECT_THAT(run(in_folder("/") + Words{"bash", small.path("again.slurm/1/job.sh")}), Exits(0));
  EXPECT_EQ(contents(small.path("again/train-00000.h5")), contents(small.path("data/train-00000.h5")));

  small.train("run", until_step(1));
  const Words score{"score", small.path("run"),      "--src", small.path("valid.src"),
                    "--tgt", small.path("valid.tgt")};
  EXPECT_THAT(submit_command(Words{"--"} + score + Words{"--output", "valid.src"}), Exits(2, "overwrite"));
  ASSERT_THAT(submit_command(Words{"--"} + score + Words{"--output", "scores"}), Exits(0));
  EXPECT_THAT(run(in_folder("/") + Words{"bash", small.path("scores.slurm/1/job.sh")}), Exits(0));
  EXPECT_EQ(contents(small.path("scores")), output_of(score));
}

TEST_F(Submit, RefusesWhatTheJobWouldBeforeQueueing) {
  EXPECT_THAT(submit({"--nodes", "3"}, {"--parallel.tensor", "2"}), Exits(2, "--nodes 3", "the job has 3"));
  EXPECT_THAT(submit({}, {"--model.haeds", "2"}), Exits(2, "--model.heads"));
  EXPECT_THAT(submit({}, {"--data", "nowhere"}), Exits(2, "nowhere"));
  EXPECT_THAT(submit({}, {"--machine.memory", "0.001"}), Exits(2, "does not fit"));
  EXPECT_THAT(submit({"--time", "soon"}), Exits(2, "--time", "soon"));
  EXPECT_THAT(submit({"--sbatch", "--nodes=4"}), Exits(2, "use --nodes"));
  EXPECT_THAT(submit({"--sbatch", "arr=1-2"}), Exits(2, "--array"));
  EXPECT_THAT(submit({"--sbatch", "mem 4G"}), Exits(2, "one long option"));
  EXPECT_THAT(submit({"--setup", "echo 'open"}), Exits(2, "echo 'open"));
  EXPECT_THAT(submit_command({"train"}), Exits(2, "needs --"));
  EXPECT_THAT(submit_command({"--", "bleu"}), Exits(2, "train|translate"));
  mock.write("plugins", "none pmi2");
  EXPECT_THAT(submit(), Exits(2, "no pmix", "--launcher mpirun"));
  out = "small.ini/run";
  EXPECT_THAT(submit({"--dry-run"}), Exits(2, "cannot write", "small.ini/run"));
  EXPECT_THAT(calls("sbatch"), IsEmpty());
  EXPECT_FALSE(fs::exists(small.path("run")));
}

TEST_F(Submit, LeavesNothingIfSbatchRefuses) {
  mock.write("sbatch.refuses", "invalid partition specified");
  EXPECT_THAT(submit(), Exits(2, "invalid partition specified"));
  EXPECT_FALSE(fs::exists(small.path("run")));
}

TEST_F(Submit, InspectAsksSlurmWhatAJobCouldNotSayItself) {
  const auto state = [&] {
    const Outcome outcome = run(in_folder("/") + program() + Words{"inspect", small.path("run"), "--json"});
    return nlohmann::json::parse(outcome.out)["state"];
  };
  ASSERT_THAT(submit(), Exits(0));
  mock.write("queued", "101");
  EXPECT_EQ(state(), "queued");
  mock.write("queued", "");
  EXPECT_EQ(state(), "stopped");
  small.folder().write(
      "run/status.json",
      nlohmann::json{{"state", "running"}, {"process", getpid()}, {"host", host_name()}}.dump());
  EXPECT_EQ(state(), "failed");
  mock.write("queued", "101");
  EXPECT_EQ(state(), "queued");
  mock.write("queued", "101 RUNNING " + small.path("data"));
  EXPECT_EQ(state(), "failed") << "that job works in another folder";
}

TEST_F(Submit, LeavesTheHardwareToTheJob) {
  const Words huge{"--model.d-ff",
                   "1000000",
                   "--model.d-model",
                   "100000",
                   "--device",
                   "cuda",
                   "--threads",
                   "auto",
                   "--train.precision",
                   "auto",
                   "--train.micro-batch-tokens",
                   "auto"};
  ASSERT_THAT(submit({"--nodes", "2", "--gpus-per-node", "8"}, huge), Exits(0));
  EXPECT_THAT(lines_of(contents(in_run("slurm/1/config.ini"))),
              IsSupersetOf({"d-ff = 1000000", "device = cuda", "threads = auto", "memory = auto",
                            "data = auto", "precision = auto", "micro-batch-tokens = auto"}));
  EXPECT_EQ(contents(in_run("config.ini")), contents(in_run("slurm/1/config.ini")));
}

TEST_F(Submit, ItsJobNeedsNoOriginalFileAndKeepsOddTextAsText) {
  small.train("unbroken");
  out = "a b'c\"$HOME`id`%j#;\n\r*é";
  const std::string comment = "--comment=$(exit) 'hetjob\\";
  const Outcome outcome = submit({"--sbatch=" + comment, "--setup", "echo \"it's $((6 * 7))\""}, {"--trace"});
  ASSERT_THAT(outcome, Exits(0));
  EXPECT_EQ(outcome.out, "101\n");
  EXPECT_THAT(status(), ElementsAre("queued", "", "101"));
  EXPECT_THAT(words("sbatch"),
              IsSupersetOf({comment, "--output=" + small.path("a b'c\"$HOME`id`%%j#;\n\r*é/slurm/log"),
                            in_run("slurm/1/job.sh")}));
  EXPECT_TRUE(contents(in_run("slurm/1/heddle")) == contents(program().front()));

  small.folder().write("small.ini", "edited");
  const Outcome job = run(an_attempt());
  EXPECT_THAT(job, Exits(0, "training is done"));
  EXPECT_EQ(job.out, "it's 42\n");
  EXPECT_THAT(words("srun"), Contains(in_run("slurm/1/heddle")));
  EXPECT_TRUE(small.same_model(out, "unbroken"));
  EXPECT_TRUE(fs::exists(in_run("trace.json")));
  EXPECT_THAT(calls("scontrol"), IsEmpty());
}

TEST_F(Submit, ItsScriptsPassShellcheck) {
  if (run({"sh", "-c", "command -v shellcheck"}).status != 0) GTEST_SKIP() << "there is no shellcheck";
  out = "a 'b' $c\\";
  const Outcome script = submit({"--dry-run", "--setup", "export A=$B", "--sbatch", "exclude=a,b"});
  ASSERT_THAT(script, Exits(0));
  EXPECT_THAT(run({"shellcheck", "-"}, script.out), Exits(0));
}

TEST_F(Submit, ChecksARunThatExists) {
  small.train("run");
  const Words longer{"--train.steps", "12"};
  const Outcome finished = submit();
  EXPECT_THAT(finished, Exits(0, "nothing left to do"));
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(submit({}, longer + Words{"--train.seed", "7"}), Exits(2, "train.seed", "--allow-changes"));
  EXPECT_THAT(submit({}, longer + Words{"--model.d-ff", "8"}), Exits(2, "another shape"));
  {
    const RunLock training(small.path("run"));
    EXPECT_THAT(submit({}, longer), Exits(2, "in use"));
  }
  small.folder().write("run/STOP", "");
  EXPECT_THAT(submit({}, longer), Exits(2, "STOP"));
  fs::remove(in_run("STOP"));
  EXPECT_THAT(calls("sbatch"), IsEmpty());

  ASSERT_THAT(submit({}, longer), Exits(0));
  const auto first = listing(in_run("slurm/1"));
  mock.write("queued", "101");
  EXPECT_THAT(submit({}, longer), Exits(2, "scancel 101"));
  mock.write("squeue.refuses", "Unable to contact slurm controller");
  EXPECT_THAT(submit({}, longer), Exits(1, "Unable to contact"));
  mock.write("squeue.refuses", "slurm_load_jobs error: Invalid job id specified");
  EXPECT_EQ(submit({}, {"--train.steps", "14"}).out, "102\n");
  EXPECT_THAT(contents(in_run("slurm/2/config.ini")), HasSubstr("steps = 14\n"));
  EXPECT_TRUE(listing(in_run("slurm/1")) == first);
}

TEST_F(Submit, Translates) {
  small.train("run");
  const Words translate{"--", "translate", "--beam=1", "--extra-length", "2", "--input", "valid.src"};
  EXPECT_THAT(submit_command(translate + Words{"run"}), Exits(2, "--output"));
  EXPECT_THAT(submit_command(translate + Words{"nothing", "--output", "o"}), Exits(2, "nothing"));
  EXPECT_THAT(submit_command(translate + Words{"run", "--output", "valid.src"}), Exits(2, "overwrite"));
  ASSERT_THAT(submit_command(translate + Words{"--resume", "run", "--output", "o"}), Exits(0));
  EXPECT_THAT(run(in_folder("/") + Words{"bash", small.path("o.slurm/1/job.sh")}), Exits(0));
  EXPECT_EQ(contents(small.path("o")),
            output_of({"translate", small.path("run"), "--beam", "1", "--extra-length", "2"},
                      contents(small.path("valid.src"))));
}

}  // namespace
}  // namespace heddle
