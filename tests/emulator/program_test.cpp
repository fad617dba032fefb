/// The whole program on emulated GPUs, held against itself on the CPU.
#include <fstream>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// `settings` are environment variables, as NAME=VALUE.
Words emulated(const Words& settings = {}, int ranks = 1) {
  return Words{"env", "-u", "CUDA_VISIBLE_DEVICES", "-u", "SLURM_JOB_GPUS", "-u", "SLURM_STEP_GPUS"} +
         settings + launcher(ranks) + Words{HEDDLE_EMULATED};
}

Words gpus(int count) { return {"HEDDLE_EMULATED_GPUS=" + std::to_string(count)}; }
Words steps(int count) { return {"--train.steps", std::to_string(count)}; }

const Words on_gpu = {"--device", "cuda"};
const Words small_batches = {"--train.batch-tokens", "40", "--train.micro-batch-tokens", "16"};
const Words brief = steps(3) + small_batches +
                    Words{"--model.encoder-layers", "1", "--model.decoder-layers", "2", "--model.heads", "3"};
const Words two_by_two = {"--parallel.tensor", "2", "--parallel.pipeline", "2"};
const Words options = {"--model.norm",           "pre",     "--model.activation",    "gelu",
                       "--model.positions",      "learned", "--model.max-positions", "29",
                       "--train.clip-norm",      "0.5",     "--train.weight-decay",  "2",
                       "--train.moving-average", "0.8"};

/// The small run's own sizes divide by nothing. These suit tensor cores and accesses of 16 bytes.
const Words even = {"--model.d-model", "32", "--model.heads", "2", "--model.d-k", "32",
                    "--model.d-v",     "32", "--model.d-ff",  "64"};
const Words bf16 = {"--train.precision", "bf16"};

class EmulatedRun : public testing::Test {
 protected:
  Outcome attempt(const Words& start, const Words& more = {}, const std::string& name = "gpu") const {
    return run(start + small.training(name) + brief + on_gpu + more);
  }

  Metrics train(const Words& start, const Words& more = {}, const std::string& name = "gpu") const {
    EXPECT_THAT(attempt(start, more, name), Exits(0, "on an emulated GPU"));
    return small.metrics(name);
  }

  using Counts = std::map<std::string, int64_t>;

  static Counts counts_in(const fs::path& path) {
    std::ifstream file(path);
    Counts counts;
    std::string what;
    for (int64_t times = 0; std::getline(file >> times >> std::ws, what);) counts[what] = times;
    return counts;
  }

  /// What each process of a training run counted, by the GPU that it chose.
  std::multimap<std::string, Counts> counts_of(const Words& settings, int ranks, const Words& more) const {
    const Scratch folder;
    train(emulated(settings + Words{"HEDDLE_EMULATED_COUNTS=" + folder.path().string()}, ranks), more,
          folder.path().filename());
    std::multimap<std::string, Counts> processes;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      const Counts counts = counts_in(entry.path());
      processes.emplace(counts.lower_bound("GPU ")->first, counts);
    }
    return processes;
  }

  Words gpus_chosen(const Words& settings, int ranks) const {
    Words chosen;
    for (const auto& [gpu, counts] : counts_of(settings, ranks, steps(1))) chosen.push_back(gpu);
    return chosen;
  }

  /// All that two more steps add to each rank's counts is their launches and two waits.
  void expect_lean_steps(int ranks, const Words& layout = {}) const {
    auto one = counts_of(gpus(ranks), ranks, even + layout + steps(1));
    auto three = counts_of(gpus(ranks), ranks, even + layout + steps(3));
    ASSERT_EQ(three.size(), ranks);
    for (auto& [gpu, later] : three) {
      Counts& earlier = one.find(gpu)->second;
      EXPECT_GT(later["launches"], earlier["launches"]);
      EXPECT_EQ(later["allocations"], earlier["allocations"]) << gpu << " of " << ranks;
      EXPECT_EQ(later["waits"], earlier["waits"] + 2) << gpu << " of " << ranks;
      EXPECT_EQ(later["range step"], 3);
    }
  }

  SmallRun small;
};

struct Variant {
  std::string name;
  int ranks;
  int gpus;
  Words layout = {};
  Words model = {};

  bool exact() const { return std::ranges::count(model, "bf16") == 0; }
};

std::ostream& operator<<(std::ostream& stream, const Variant& variant) { return stream << variant.name; }

class EmulatedLayouts : public EmulatedRun, public testing::WithParamInterface<Variant> {
 protected:
  void compare_with_the_cpu() const {
    const Variant& variant = GetParam();
    const Words both = variant.model + Words{"--checkpoint.every", "1", "--checkpoint.keep", "3"};
    const Metrics cpu = small.train("cpu", brief + both);
    ASSERT_TRUE(cpu.back().contains("valid_nll"));
    const Outcome outcome = attempt(emulated(gpus(variant.gpus), variant.ranks), both + variant.layout);
    ASSERT_THAT(outcome, Exits(0, "on an emulated GPU"));
    EXPECT_EQ(outcome.err.find("through the host's memory") != std::string::npos,
              variant.gpus < variant.ranks);
    if (variant.exact()) {
      EXPECT_TRUE(same_curve(small.metrics("gpu"), cpu));
      EXPECT_TRUE(same_tensors(small.first_gradients("gpu"), small.first_gradients("cpu"), 1e-4, 1e-7));
    } else {
      EXPECT_TRUE(same_curve(small.metrics("gpu"), cpu, 2e-3, 2e-2));
    }
  }
};

using MoreEmulatedLayouts = EmulatedLayouts;

TEST_P(EmulatedLayouts, GiveTheLossesAndGradientsOfTheCpu) { compare_with_the_cpu(); }
TEST_P(MoreEmulatedLayouts, HugeOnesDoToo) { compare_with_the_cpu(); }

INSTANTIATE_TEST_SUITE_P(
    All, EmulatedLayouts,
    testing::Values(
        Variant{"alone_on_tensor_cores", 1, 1, {}, even + bf16}, Variant{"data2_over_nccl", 2, 2},
        Variant{"tensor2_pipeline2_over_nccl_in_bf16", 4, 4, two_by_two, even + bf16},
        Variant{"zero3_over_nccl", 2, 2, {"--parallel.zero", "3"}},
        Variant{"interleaved_over_nccl", 2, 2, {"--parallel.pipeline", "2", "--parallel.chunks", "2"}},
        Variant{"tensor2_pipeline2_on_one_gpu", 4, 1, two_by_two}),
    testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(
    All, MoreEmulatedLayouts,
    testing::Values(
        Variant{"alone", 1, 1}, Variant{"alone_with_every_option", 1, 1, {}, even + options},
        Variant{"data2_on_one_gpu_in_bf16", 2, 1, {}, bf16}, Variant{"data2_on_one_gpu", 2, 1},
        Variant{"data3_over_nccl_in_bf16", 3, 3, {}, even + bf16},
        Variant{"tensor2_pipeline2_over_nccl", 4, 4, two_by_two},
        Variant{"tensor2_pipeline2_on_two_gpus_in_bf16", 4, 2, two_by_two, even + bf16},
        Variant{"recomputing_over_nccl", 4, 4, {"--parallel.pipeline", "2", "--train.recompute"}},
        Variant{"interleaved_on_one_gpu", 4, 1, {"--parallel.pipeline", "2", "--parallel.chunks", "2"}},
        Variant{"zero3_on_one_gpu_in_bf16", 4, 1, {"--parallel.zero", "3", "--parallel.pipeline", "2"}, bf16},
        Variant{"zero3_on_all_three_over_nccl", 8, 8, two_by_two + Words{"--parallel.zero", "3"}},
        Variant{"gradients_in_bf16_over_nccl",
                4,
                4,
                {"--parallel.pipeline", "2", "--parallel.gradients", "bf16"},
                even + bf16},
        Variant{"all_three_over_nccl_with_every_option", 8, 8, two_by_two, options}),
    testing::PrintToStringParamName());

TEST(AnyConfig, HugeRunOnEightEmulatedGpusIsTheCpusAndResumesToTheSameBits) {
  for (const std::string& file : configs_to_check()) {
    SCOPED_TRACE(file);
    const SmallRun small(SmallRun::data_for(file));
    const Words both = small.like(file) + brief + Words{"--checkpoint.every", "1", "--checkpoint.keep", "3"};
    const auto train_on_gpus = [&](const std::string& sign) {
      EXPECT_THAT(run(emulated(gpus(8), 8) + small.training("gpu") + both + on_gpu + two_by_two),
                  Exits(0, "on an emulated GPU", "data 2 x pipeline 2 x tensor 2", sign));
    };
    const Metrics cpu = small.train("cpu", both);
    train_on_gpus("step 1/3");
    EXPECT_TRUE(same_curve(small.metrics("gpu"), cpu));
    EXPECT_TRUE(same_tensors(small.first_gradients("gpu"), small.first_gradients("cpu"), 1e-4, 1e-7));
    const Tensors straight = tensors_of(small.checkpoint("gpu", 3));
    for (const int later : {2, 3}) fs::remove_all(small.checkpoint("gpu", later));
    fs::remove(small.path("gpu/model.h5"));
    train_on_gpus("resuming from " + small.checkpoint("gpu", 1));
    EXPECT_TRUE(tensors_of(small.checkpoint("gpu", 3)) == straight);
  }
}

TEST(EmulatedText, IsContinuedFilledAndEmbeddedAsOnTheCpu) {
  const SmallRun small(SmallRun::Data::text);
  for (const std::string kind : {"decoder", "encoder"})
    small.train(kind, brief + even + Words{"--model.kind", kind});
  const auto on_both = [](const Words& command, const std::string& text) {
    const Outcome found = run(emulated() + command + on_gpu, text);
    EXPECT_THAT(found, Exits(0));
    return std::pair(found.out, output_of(command + Words{"--device", "cpu"}, text));
  };
  const auto continued =
      on_both({"generate", small.path("decoder"), "--seed=1", "--max-new-tokens=3"}, "ba di\n\nku\n");
  EXPECT_EQ(continued.first, continued.second);
  const auto filled = on_both({"fill", small.path("encoder"), "--top-k=1"}, "ba <mask> ku\n");
  EXPECT_NEAR(numbers_in(filled.first).at(2), numbers_in(filled.second).at(2), 1e-5);
  const auto embedded = on_both({"embed", small.path("encoder")}, "ba di\nku\n");
  EXPECT_THAT(numbers_in(embedded.first),
              testing::AllOf(testing::SizeIs(64),
                             testing::Pointwise(testing::DoubleNear(1e-4), numbers_in(embedded.second))));
}

TEST_F(EmulatedRun, SamplesFromAnEnsembleAsTheCpuDoes) {
  small.train("one", brief + even);
  small.train("other", brief + Words{"--model.output-bias"});
  const Words sample = {"translate", small.path("one"), small.path("other"),
                        "--sample",  "--extra-length",  "2"};
  const std::string sources = mirrored_text(3, 3).first;
  const Outcome sampled = run(emulated() + sample + on_gpu, sources);
  EXPECT_THAT(sampled, Exits(0));
  EXPECT_EQ(sampled.out, output_of(sample + Words{"--device", "cpu"}, sources));
}

TEST(EmulatedDoctor, NamesEachRanksGpuAndWhatIsWrongWithThem) {
  const Scratch folder;
  const Words doctor = {"doctor", "--out", folder.path()};
  const Outcome spare = run(emulated(gpus(3), 2) + doctor);
  EXPECT_THAT(spare, Exits(0));
  EXPECT_THAT(spare.out, testing::AllOf(HasSubstr("GPU 1, an emulated GPU"), HasSubstr("NCCL, "),
                                        HasSubstr("one rank for each"), HasSubstr("agree with the CPU's")));
  const Outcome unusable = run(emulated({"HEDDLE_EMULATED_DRIVER=0", "SLURM_JOB_GPUS=0"}) + doctor);
  EXPECT_THAT(unusable, Exits(1));
  EXPECT_THAT(unusable.out, HasSubstr("problem: the job was given GPUs"));
}

TEST_F(EmulatedRun, AGpuThatComputesWronglyIsNamedAndTrainsNothing) {
  const Words faulty = emulated({"HEDDLE_EMULATED_GEMM_FACTOR=1.001"});
  const std::string fault =
      "an emulated GPU computes wrongly: in fp32, the kernel Gemm differs from the CPU's by 0.00";
  EXPECT_THAT(attempt(faulty), Exits(1, fault));
  EXPECT_FALSE(fs::exists(small.path("gpu/metrics.jsonl")));
  const Outcome diagnosed = run(faulty + Words{"doctor", "--out", small.path("gpu")});
  EXPECT_THAT(diagnosed, Exits(1));
  EXPECT_THAT(diagnosed.out,
              testing::AllOf(HasSubstr("problem: rank 0 on "), HasSubstr(fault), Not(HasSubstr("agree"))));
}

TEST_F(EmulatedRun, TrainsTheSameWhereCublasltHasNoKernelWithABias) {
  EXPECT_TRUE(same_curve(train(emulated({"HEDDLE_EMULATED_EPILOGUES=0"})), small.train("cpu", brief)));
}

TEST_F(EmulatedRun, WaitsOnceForEachTokenThatItSearchesOrSamples) {
  small.train("run", brief + even);
  for (const std::string search : {"--top-p=0.9", "--threads=1"}) {
    const auto waits = [&](int tokens) {
      const Scratch folder;
      const std::string length = std::to_string(tokens);
      EXPECT_THAT(run(emulated({"HEDDLE_EMULATED_COUNTS=" + folder.path().string()}) +
                          Words{"generate", small.path("run"), search, "--max-new-tokens", length} + on_gpu,
                      "ba di\n"),
                  Exits(0));
      const Counts counts = counts_in(*fs::directory_iterator(folder.path()));
      return std::pair(counts.at("waits"), counts.at("products"));
    };
    const auto one = waits(1);
    const auto two = waits(2);
    ASSERT_GT(two.second, one.second) << "the text has ended";
    EXPECT_EQ(two.first, one.first + 1) << search;
  }
}

TEST_F(EmulatedRun, ScoresAndTranslatesAsTheCpuDoes) {
  small.train("run", brief + even);
  const auto [sources, targets] = mirrored_text(4, 3);
  const Words score = {"score", small.path("run"),
                       "--src", small.folder().write("src", sources),
                       "--tgt", small.folder().write("tgt", targets)};
  const Words expected = lines_of(output_of(score + Words{"--device", "cpu"}));
  for (const auto& [precision, tolerance] : {std::pair("fp32", 1e-5), std::pair("bf16", 1e-2)}) {
    const Outcome scored = run(emulated() + score + on_gpu + Words{"--precision", precision});
    ASSERT_THAT(scored, Exits(0));
    const Words found = lines_of(scored.out);
    ASSERT_EQ(found.size(), 4);
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_NEAR(std::stod(found[i]) / std::stod(expected[i]), 1, tolerance) << precision;
    }
  }

  const Words translate = {"translate", small.path("run"), "--beam", "3", "--extra-length", "2"};
  const Outcome translated = run(emulated() + translate + on_gpu, sources);
  EXPECT_THAT(translated, Exits(0));
  EXPECT_EQ(translated.out, output_of(translate + Words{"--device", "cpu"}, sources));
  const Outcome split =
      run(emulated(gpus(4), 4) + translate + on_gpu + Words{"--parallel.tensor", "2"}, sources);
  EXPECT_THAT(split, Exits(0));
  EXPECT_EQ(split.out, translated.out);
  const Outcome rounded = run(emulated() + translate + on_gpu + Words{"--precision", "bf16"}, sources);
  EXPECT_THAT(rounded, Exits(0));
  EXPECT_THAT(lines_of(rounded.out), testing::AllOf(testing::SizeIs(4), testing::Each(Not(""))));
}

TEST_F(EmulatedRun, ResumesToTheSameBits) {
  const Words start = emulated(gpus(2), 2);
  const Metrics straight = train(start, even + bf16, "straight");
  train(start, even + bf16 + steps(1), "stopped");
  EXPECT_TRUE(same_curve(train(start, even + bf16, "stopped"), straight, 0, 0));
  EXPECT_TRUE(same_tensors(tensors_of(small.path("stopped/model.h5")),
                           tensors_of(small.path("straight/model.h5")), 0, 0));
}

TEST_F(EmulatedRun, GoesFromTheCpuToAGpuAndBack) {
  small.train("moved", brief + steps(1));
  train(emulated(), steps(3), "moved");
  EXPECT_TRUE(same_curve(small.train("moved", brief + steps(5)), small.train("cpu", brief + steps(5))));
}

TEST_F(EmulatedRun, AllocatesNothingInAStepAndWaitsOnce) {
  expect_lean_steps(1);
  expect_lean_steps(2);
}

TEST_F(EmulatedRun, HugeLayoutsAllocateNothingInAStepAndWaitOnceToo) { expect_lean_steps(8, two_by_two); }

TEST_F(EmulatedRun, GivesEachLocalRankAGpuOfItsOwn) {
  EXPECT_THAT(gpus_chosen(gpus(4), 3), ElementsAre("GPU 0", "GPU 1", "GPU 2"));
}

TEST_F(EmulatedRun, HugeHostsGiveRanksOnlyTheirVisibleGpus) {
  EXPECT_THAT(gpus_chosen(gpus(4) + Words{"CUDA_VISIBLE_DEVICES=3,1"}, 2), ElementsAre("GPU 1", "GPU 3"));
}

TEST_F(EmulatedRun, UsesNcclWhereEachRankIsShownOneGpu) {
  const Words show_one = {"sh", "-c", R"(CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK exec "$@")", "sh"};
  const Outcome outcome =
      attempt(Words{"env"} + gpus(2) + launcher(2) + show_one + Words{HEDDLE_EMULATED}, steps(1));
  EXPECT_THAT(outcome, Exits(0, "on an emulated GPU"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("share")));
}

TEST_F(EmulatedRun, SaysWhyItHasNoGpu) {
  const Words no_driver = {"HEDDLE_EMULATED_DRIVER=0"};
  const Words automatic = {"--device", "auto"};
  EXPECT_THAT(attempt(emulated(no_driver)), Exits(2, "--device cuda: no NVIDIA driver"));
  EXPECT_THAT(attempt(emulated(gpus(0))), Exits(2, "--device cuda", "no GPU"));
  EXPECT_THAT(attempt(emulated({"HEDDLE_EMULATED_CAPABILITY=75"})), Exits(2, "compute capability 7.5"));
  EXPECT_THAT(attempt(emulated(no_driver + Words{"SLURM_JOB_GPUS=0"}), automatic),
              Exits(2, "the job was given GPUs", "no NVIDIA driver"));
  EXPECT_THAT(attempt(emulated({"HEDDLE_EMULATED_CAPABILITY=75"}), automatic),
              Exits(0, "using the CPU, since ", "compute capability 7.5", "on the CPU"));
  train(emulated(), automatic + steps(1), "chosen");
}

TEST_F(EmulatedRun, SaysHowMuchGpuMemoryIsMissingAndWhatToLower) {
  const Words large = {"--model.d-ff", "16384", "--train.batch-tokens", "1000", "--train.micro-batch-tokens",
                       "1000"};
  const Words start = emulated({"HEDDLE_EMULATED_MEMORY=130000000"});
  EXPECT_THAT(attempt(start, large), Exits(2, "does not fit", "machine.memory is 0.13 GB", "would fit"));
  // As if another program held what is missing.
  const Outcome outcome = attempt(start, large + Words{"--machine.memory", "8"});
  EXPECT_THAT(outcome,
              Exits(1, "out of GPU memory", "of 0.13 GB are free", "lower --train.micro-batch-tokens"));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("0\\.[0-9]*[1-9][0-9]* GB are needed"));
}

TEST_F(EmulatedRun, HugeJobMeasuresItsGpusToChooseALayoutAndTracesThem) {
  const Words flags = even + Words{"--parallel.auto", "--trace", "--valid.bleu", "--valid.beam", "1"};
  EXPECT_THAT(attempt(emulated(gpus(2), 2), flags), Exits(0, "of 3 layouts"));
  const nlohmann::json last = small.metrics("gpu").back();
  EXPECT_GT(last["peak_memory_bytes"], 0);
  EXPECT_TRUE(last.contains("valid_bleu"));
  EXPECT_THAT(contents(small.folder() / "gpu" / "trace.json"), HasSubstr(R"("name":"backward")"));
}

TEST_F(EmulatedRun, HugeWaitsForACallThatNeverReturnsEndTheJob) {
  const Words settings = {"HEDDLE_EMULATED_FAULTY_GPU=1", "HEDDLE_EMULATED_NCCL_FAULT=call-hangs",
                          "HEDDLE_EMULATED_NCCL_SOUND_CALLS=14"};
  EXPECT_THAT(attempt(Words{"timeout", "120"} + emulated(gpus(2) + settings, 2), {"--parallel.timeout", "2"}),
              Exits(1, "rank 1 on ", "stuck in step ", "for 20 s, waiting for a GPU or for NCCL"));
}

struct NcclFault {
  std::string name;
  std::string fault;
  int sound_calls;
  std::string message;
};

std::ostream& operator<<(std::ostream& stream, const NcclFault& fault) { return stream << fault.name; }

class EmulatedNcclFaults : public EmulatedRun, public testing::WithParamInterface<NcclFault> {};

TEST_P(EmulatedNcclFaults, EndTheJobAndNameTheCause) {
  const NcclFault& fault = GetParam();
  const Words settings = {"HEDDLE_NCCL_TIMEOUT=3", "HEDDLE_EMULATED_FAULTY_GPU=1",
                          "HEDDLE_EMULATED_NCCL_FAULT=" + fault.fault,
                          "HEDDLE_EMULATED_NCCL_SOUND_CALLS=" + std::to_string(fault.sound_calls)};
  EXPECT_THAT(attempt(Words{"timeout", "60"} + emulated(gpus(2) + settings, 2)), Exits(1, fault.message));
}

// A group makes five calls as it starts, so the ninth is in a step.
INSTANTIATE_TEST_SUITE_P(
    All, EmulatedNcclFaults,
    testing::Values(NcclFault{"failed_start", "start-fails", 0, "rank 1: NCCL failed: system error"},
                    NcclFault{"hung_start", "start-hangs", 0, "NCCL did not connect within 3 s"},
                    NcclFault{"hung_first_call", "call-hangs", 0, "NCCL did not connect within 3 s"},
                    NcclFault{"failure_in_a_step", "call-fails", 8, "rank 1: NCCL failed: system error"}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace heddle
