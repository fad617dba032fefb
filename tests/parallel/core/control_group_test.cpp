#include "parallel/core/control_group.hpp"

#include <cmath>

#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

ControlGroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const Scratch root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    root.write(name, text);
  }
  return control_group_limits(root.path());
}

TEST(ControlGroup, OfVersion2HasTheTightestLimitsOfItsParents) {
  const auto [cores, bytes] = limits_with({{"proc/self/cgroup", "0::/job/step\n"},
                                           {"sys/fs/cgroup/job/cpu.max", "250000 100000\n"},
                                           {"sys/fs/cgroup/job/memory.max", "9000\n"},
                                           {"sys/fs/cgroup/job/step/cpu.max", "max 100000\n"},
                                           {"sys/fs/cgroup/job/step/memory.max", "max\n"}});
  EXPECT_EQ(cores, 2.5);
  EXPECT_EQ(bytes, 9000);
}

TEST(ControlGroup, OfVersion1HasAHierarchyForEachController) {
  const auto [cores, bytes] =
      limits_with({{"proc/self/cgroup", "4:cpu,cpuacct:/job/step\n3:memory:/user\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "150000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/job/step/cpu.cfs_quota_us", "-1\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/job/step/cpu.cfs_period_us", "100000\n"},
                   {"sys/fs/cgroup/memory/user/memory.limit_in_bytes", "7000\n"}});
  EXPECT_EQ(cores, 3);
  EXPECT_EQ(bytes, 7000);
}

TEST(ControlGroup, ThatIsAbsentSetsNoLimit) { EXPECT_TRUE(std::isinf(limits_with({}).cores)); }

}  // namespace
}  // namespace heddle
