#include <gmock/gmock.h>

#include "launch/doctor/cluster_check.hpp"

namespace heddle {
namespace {

using namespace testing;

class Diagnose : public Test {
 protected:
  Diagnose() {
    for (const char* host : {"a", "a", "b", "b"})
      report.ranks.push_back({.host = host, .ranks_on_host = 2, .flops_per_second = 1e11});
  }

  Diagnosis found() const {
    Diagnosis diagnosis;
    diagnose(report, diagnosis);
    return diagnosis;
  }

  ClusterReport report;
};

TEST_F(Diagnose, TakesTcpBetweenHostsAsAFaultOnlyBesideAFasterAdapter) {
  report.ranks[1].over_tcp = report.ranks[3].over_tcp = true;
  EXPECT_THAT(found().warnings, IsEmpty());
  for (RankFacts& rank : report.ranks) rank.has_rdma_adapter = true;
  EXPECT_THAT(found().warnings, ElementsAre(StartsWith("rank 1 on a, and 1 more: it uses TCP")));
}

TEST_F(Diagnose, NamesASlowRankAndAnotherBuild) {
  report.ranks[2].flops_per_second = 4e10;
  report.ranks[3].build = "other";
  EXPECT_THAT(found().warnings, ElementsAre(StartsWith("rank 2 on b: it computes at less than half")));
  EXPECT_THAT(found().problems, ElementsAre(StartsWith("rank 3 on b: it runs another build")));
}

TEST_F(Diagnose, NamesACollectiveThatGaveWrongNumbers) {
  report.collectives = {{.name = "all-gather", .right = true}, {.name = "all-reduce", .right = false}};
  EXPECT_THAT(found().problems, ElementsAre(StartsWith("all-reduce gave wrong numbers")));
}

}  // namespace
}  // namespace heddle
