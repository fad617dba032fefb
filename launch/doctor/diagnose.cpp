#include "launch/doctor/cluster_check.hpp"

#include <set>

namespace heddle {

namespace {

/// Says a thing once, however many ranks it holds for.
void say_of_ranks(std::vector<std::string>& list, std::span<const RankFacts> ranks, const std::string& text,
                  const std::function<bool(const RankFacts& rank, const RankFacts& next)>& holds) {
  std::vector<size_t> found;
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (holds(ranks[i], ranks[(i + 1) % ranks.size()])) found.push_back(i);
  }
  if (found.empty()) return;
  list.push_back(fmt::format("rank {} on {}{}: {}", found.front(), ranks[found.front()].host,
                             found.size() > 1 ? fmt::format(", and {} more", found.size() - 1) : "", text));
}

}  // namespace

void diagnose(const ClusterReport& report, Diagnosis& diagnosis) {
  const std::vector<RankFacts>& ranks = report.ranks;
  say_of_ranks(diagnosis.problems, ranks,
               "it runs another build of heddle than rank 0; compare their heddle --version",
               [&](const RankFacts& rank, const RankFacts&) { return rank.build != ranks.front().build; });
  std::set<std::string> faults;
  for (const RankFacts& faulty : ranks) {
    if (faulty.fault.empty() || !faults.insert(faulty.fault).second) continue;
    say_of_ranks(diagnosis.problems, ranks, faulty.fault,
                 [&](const RankFacts& rank, const RankFacts&) { return rank.fault == faulty.fault; });
  }
  for (const CollectiveTime& collective : report.collectives) {
    if (!collective.right)
      diagnosis.problems.push_back(collective.name + " gave wrong numbers, so a link or a library is faulty");
  }

  const auto warn_of = [&](const std::string& text, const auto& holds) {
    say_of_ranks(diagnosis.warnings, ranks, text, holds);
  };
  warn_of("it has less than a core to itself; start fewer ranks, or ask for more cores",
          [](const RankFacts& rank, const RankFacts&) { return rank.cores.crowded; });
  warn_of(
      "the launcher's binding leaves cores of its host idle; give mpirun --bind-to none, or srun "
      "--cpus-per-task",
      [](const RankFacts& rank, const RankFacts&) { return rank.cores.idle > 0 && rank.gpus_seen == 0; });
  warn_of(
      "its threads lie on several NUMA nodes, whose memory is slow for each other; start a rank for each, "
      "and bind it there",
      [](const RankFacts& rank, const RankFacts&) {
        return rank.cores.numa_nodes > 1 && rank.gpus_seen == 0;
      });
  warn_of("it sees more GPUs than its host has ranks; start one rank for each",
          [](const RankFacts& rank, const RankFacts&) { return rank.gpus_seen > rank.ranks_on_host; });
  warn_of(
      "it reaches a rank of its own host by TCP; let MPI and NCCL use shared memory",
      [](const RankFacts& rank, const RankFacts& next) { return rank.over_tcp && rank.host == next.host; });
  warn_of(
      "it uses TCP, though its host has an InfiniBand or RoCE adapter; delete build/, and build with the "
      "cluster's MPI module loaded",
      [](const RankFacts& rank, const RankFacts& next) {
        return rank.over_tcp && rank.has_rdma_adapter && rank.host != next.host;
      });
  const double fastest = std::ranges::max(ranks, {}, &RankFacts::flops_per_second).flops_per_second;
  warn_of("it computes at less than half the speed of the fastest rank, and every step waits for it",
          [&](const RankFacts& rank, const RankFacts&) { return rank.flops_per_second < fastest / 2; });
}

}  // namespace heddle
