#include "model/backend/device_choice.hpp"

#include "parallel/mesh/cpu_affinity.hpp"
#include "parallel/mesh/world.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A rank that sees a GPU for each letter.
RankDevices sees(const std::string& letters) {
  RankDevices rank;
  for (const char id : letters) rank.gpus.usable.push_back({static_cast<int>(letters.find(id)), {id}});
  return rank;
}

const RankDevices without{.gpus = {.why_unusable = "the driver is old"}};
const RankDevices on_cpu{.wanted = DeviceKind::cpu};

DeviceChoice choose(const std::vector<RankDevices>& ranks) { return choose_devices(ranks); }

auto choosing(const std::vector<RankDevices>& ranks) {
  return [ranks] { choose(ranks); };
}

TEST(DeviceChoice, RanksThatSeeAllOfTheirHostsGpusTakeOneEach) {
  for (const auto& [ranks, ordinals] : std::vector<std::pair<std::vector<RankDevices>, std::vector<int>>>{
           {{sees("ab"), sees("ab"), sees("cd"), sees("cd")}, {0, 1, 0, 1}},
           {{sees("ab"), sees("cd"), sees("ab"), sees("cd")}, {0, 0, 1, 1}},
           {{sees("abcd"), sees("abcd"), sees("abcd")}, {0, 1, 2}}}) {
    const DeviceChoice choice = choose(ranks);
    EXPECT_EQ(choice.ordinals, ordinals);
    EXPECT_EQ(choice.ranks_per_gpu, 1);
    EXPECT_EQ(choice.message, "");
  }
}

TEST(DeviceChoice, EachRankTakesAGpuOfItsOwnNumaNode) {
  std::vector ranks(4, sees("abcd"));
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    for (Gpu& gpu : ranks[rank].gpus.usable) gpu.near = (gpu.ordinal >= 2) == (rank % 2 == 0);
  }
  EXPECT_THAT(choose(ranks).ordinals, ElementsAre(2, 0, 3, 1));
}

TEST(DeviceChoice, AGpuIsNearIfItsCpusIncludeOneOfThisRanks) {
  const Scratch device;
  EXPECT_FALSE(is_near(device.path()));
  device.write("local_cpus", "ffffffff,ffffffff,ffffffff,ffffffff,ffffffff,ffffffff,ffffffff,ffffffff\n");
  EXPECT_TRUE(is_near(device.path()));
  device.write("local_cpus", "00000000\n");
  EXPECT_FALSE(is_near(device.path()));
}

TEST(DeviceChoice, RanksThatSeeOneGpuEachDoNotShareIt) {
  const DeviceChoice choice = choose({sees("a"), sees("b"), sees("c")});
  EXPECT_THAT(choice.ordinals, ElementsAre(0, 0, 0));
  EXPECT_EQ(choice.ranks_per_gpu, 1);
}

TEST(DeviceChoice, MoreRanksThanGpusShareThemEvenly) {
  const DeviceChoice choice = choose({sees("ab"), sees("ab"), sees("ab"), sees("ab")});
  EXPECT_THAT(choice.ordinals, ElementsAre(0, 1, 0, 1));
  EXPECT_EQ(choice.ranks_per_gpu, 2);
  EXPECT_THAT(choice.message, HasSubstr("4 ranks share 2 GPUs"));
}

TEST(DeviceChoice, AGpuThatCannotBeUsedIsPassedOver) {
  EXPECT_THAT(choose({{.gpus = {{{1, "b"}}, "the first is too old"}}}).ordinals, ElementsAre(1));
}

TEST(DeviceChoice, TheCpuNeedsAReasonOnlyIfNobodyAskedForIt) {
  EXPECT_THAT(choose({without, without}).ordinals, IsEmpty());
  EXPECT_EQ(choose({without, without}).message, "using the CPU, since the driver is old");
  EXPECT_THAT(choose({on_cpu, on_cpu}).ordinals, IsEmpty());
  EXPECT_EQ(choose({on_cpu, on_cpu}).message, "");
}

TEST(DeviceChoice, AHostWithNoGpuNeedsNoReasonButIsRefusedAnAllocation) {
  RankDevices bare{.gpus = without.gpus, .host_lacks_gpus = true};
  EXPECT_EQ(choose({bare, bare}).message, "");
  bare.allocation = "SLURM_JOB_GPUS=0";
  EXPECT_THAT(choosing({bare}), Refuses<SharedError>("SLURM_JOB_GPUS=0"));
}

TEST(Pci, OnlyADisplayOr3dControllerOfNvidiasIsAGpu) {
  const Scratch devices;
  const auto add = [&](const std::string& name, const std::string& vendor, const std::string& kind) {
    std::filesystem::create_directory(devices / name);
    devices.write(name + "/vendor", vendor + '\n');
    devices.write(name + "/class", kind + '\n');
    return has_nvidia_gpu(devices.path());
  };
  EXPECT_FALSE(has_nvidia_gpu(devices / "absent"));
  EXPECT_FALSE(add("console", "0x1a03", "0x030000"));
  EXPECT_FALSE(add("bridge", "0x10de", "0x060400"));
  EXPECT_TRUE(add("gpu", "0x10de", "0x030200"));
}

TEST(DeviceChoice, CudaIsRefusedWithTheCause) {
  EXPECT_THAT(choosing({{DeviceKind::cuda, without.gpus}}),
              Refuses<SharedError>("--device cuda: the driver is old"));
}

TEST(DeviceChoice, AnAllocationOfGpusIsNotSpentOnCpus) {
  EXPECT_THAT(choosing({without, {.gpus = without.gpus, .allocation = "SLURM_JOB_GPUS=0"}}),
              Refuses<SharedError>("SLURM_JOB_GPUS=0", "the driver is old", "--device cpu"));
}

TEST(DeviceChoice, AJobIsNotSplitBetweenGpusAndCpus) {
  EXPECT_THAT(choosing({sees("a"), without}), Refuses<SharedError>("rank 0 has", "rank 1 the driver is old"));
  EXPECT_THAT(choosing({on_cpu, sees("a")}), Refuses<SharedError>("rank 1 has", "rank 0 --device cpu"));
}

}  // namespace
}  // namespace heddle
