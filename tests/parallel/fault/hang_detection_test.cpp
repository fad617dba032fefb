#include "parallel/fault/hang_detection.hpp"

#include <gmock/gmock.h>

#include <map>

namespace heddle {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::StartsWith;

constexpr Timeouts timeouts{100, 1000};

/// A rank on the host of each letter, all waiting for each other in step 7.
std::vector<PeerStatus> job_on(const std::string& hosts) {
  std::vector<PeerStatus> ranks;
  for (const char host : hosts)
    ranks.push_back({{host}, 0, {WaitKind::ranks, 0, {"an all-reduce"}, {"step 7"}}});
  return ranks;
}

/// What the ranks on one side of a cut say, by rank, once the ranks marked x have been silent for so long.
std::map<int, std::string> diagnoses(const std::string& hosts, const std::string& lost,
                                     double seconds = 100) {
  std::map<int, std::string> said;
  const std::vector<int> monitors = monitors_of(job_on(hosts));
  for (int self = 0; self < std::ssize(hosts); ++self) {
    if (lost[self] == 'x') continue;
    std::vector<PeerStatus> ranks = job_on(hosts);
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
      const bool hears = std::ranges::count(monitors, self) + std::ranges::count(monitors, rank) > 0;
      if (hears && lost[rank] == 'x') ranks[rank].silence = seconds;
    }
    if (const std::string message = diagnose_hang(ranks, self, timeouts); !message.empty())
      said[self] = message;
  }
  return said;
}

TEST(HangDetection, NoRankReportsBeforeTheTimeOut) { EXPECT_THAT(diagnoses("aabb", "x..x", 99), IsEmpty()); }

TEST(HangDetection, OneRankNamesWhicheverIsSilentAndWhoWaitsForWhat) {
  for (const std::string hosts : {"aa", "ab", "aaaa", "aabb", "abab", "abcd", "aabbcc"}) {
    for (size_t rank = 0; rank < hosts.size(); ++rank) {
      const std::string lost = std::string(hosts.size(), '.').replace(rank, 1, "x");
      const std::string culprit =
          "rank " + std::to_string(rank) + " on " + hosts[rank] + ": no answer for 100 s";
      const std::string who_waits = rank == 0 ? "rank 1" : "rank 0";
      EXPECT_THAT(
          diagnoses(hosts, lost),
          ElementsAre(Pair(testing::_, AllOf(StartsWith(culprit),
                                             HasSubstr(who_waits + " waits for an all-reduce in step 7")))))
          << hosts << " " << lost;
    }
  }
}

TEST(HangDetection, BothSidesOfACutBlameTheHostThatIsAlone) {
  EXPECT_THAT(diagnoses("aabbcc", "xx...."),
              ElementsAre(Pair(2, AllOf(StartsWith("rank 0 on a, rank 1 on a: "), HasSubstr("cut off")))));
  EXPECT_THAT(diagnoses("aabbcc", "..xxxx"), IsEmpty());
  EXPECT_THAT(diagnoses("aabbcc", "..xxxx", 106),
              ElementsAre(Pair(0, StartsWith("rank 0 on a, rank 1 on a: cut"))));
  EXPECT_THAT(diagnoses("aabbcc", "xxxx..", 106),
              ElementsAre(Pair(4, StartsWith("rank 4 on c, rank 5 on c: cut"))));
  EXPECT_EQ(diagnoses("aabbcc", "xxxx..", 200).size(), 2);
}

TEST(HangDetection, ManySilentRanksAreCounted) {
  EXPECT_THAT(diagnoses("abbbbbbbb", ".xxxxxxxx"),
              ElementsAre(Pair(0, HasSubstr("rank 4 on b and 4 more: "))));
}

TEST(HangDetection, AJobHasStalledOnlyIfNoRankMakesProgress) {
  std::vector<PeerStatus> ranks = job_on("aabb");
  for (PeerStatus& rank : ranks) rank.report.stalled = 1000;
  EXPECT_THAT(diagnose_hang(ranks, 0, timeouts),
              StartsWith("all ranks answer, but have waited for each other"));
  ranks[1].report.awaits = WaitKind::gpu;
  EXPECT_THAT(diagnose_hang(ranks, 0, timeouts),
              AllOf(StartsWith("rank 1 on a: stuck in step 7"), HasSubstr("GPU")));
  ranks[3].report.awaits = WaitKind::nothing;
  EXPECT_THAT(diagnose_hang(ranks, 0, timeouts),
              AllOf(StartsWith("rank 3 on b: stuck"), HasSubstr("rank 0 waits for")));
  EXPECT_EQ(diagnose_hang(ranks, 2, timeouts), "");
  ranks[2].report.stalled = 999;
  EXPECT_EQ(diagnose_hang(ranks, 0, timeouts), "");
}

}  // namespace
}  // namespace heddle
