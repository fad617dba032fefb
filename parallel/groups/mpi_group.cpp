#include "parallel/groups/mpi_group.hpp"

#include <array>
#include <map>
#include <numeric>

#include "parallel/groups/two_level_exchange.hpp"

namespace heddle {

namespace {

/// Two levels need several hosts, which all have the same number of members, and more than one.
std::unique_ptr<CollectiveAlgorithm> algorithm_for(const Communicator& members) {
  std::map<int, std::vector<int>> by_host;
  int rank = 0;
  for (const int host : members.hosts()) by_host[host].push_back(rank++);
  TwoLevelExchange::Hosts hosts;
  for (const auto& [number, ranks] : by_host) hosts.push_back(ranks);
  const auto like_the_first = [&](const std::vector<int>& host) {
    return host.size() == hosts.front().size();
  };
  if (hosts.size() > 1 && hosts.front().size() > 1 && std::ranges::all_of(hosts, like_the_first))
    return std::make_unique<TwoLevelExchange>(hosts, members.rank());
  std::vector<int> all(members.size());
  std::iota(all.begin(), all.end(), 0);
  return std::make_unique<DirectExchange>(std::move(all), members.rank());
}

}  // namespace

MpiGroup::MpiGroup(Communicator communicator)
    : communicator_(std::move(communicator)), algorithm_(algorithm_for(communicator_)) {}

Pending MpiGroup::all_gather(std::span<const SplitTensor> tensors) {
  CollectiveAlgorithm::Rounds rounds;
  algorithm_->add_all_gather(tensors, rounds);
  return start(std::move(rounds), "an all-gather");
}

Pending MpiGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  CollectiveAlgorithm::Rounds rounds;
  algorithm_->add_reduce_scatter(tensors, rounds);
  return start(std::move(rounds), "a reduce-scatter");
}

Pending MpiGroup::all_reduce(Tensor tensor) {
  const std::array in_place{SplitTensor{tensor, part_of(tensor, size(), rank())}};
  CollectiveAlgorithm::Rounds rounds;
  algorithm_->add_reduce_scatter(in_place, rounds);
  algorithm_->add_all_gather(in_place, rounds);
  return start(std::move(rounds), "an all-reduce");
}

/// The operation owns the algorithm too, since one that an error abandons may still receive into its buffers.
Pending MpiGroup::start(CollectiveAlgorithm::Rounds rounds, const char* what) const {
  rounds.push_back({.then = [algorithm = algorithm_] {}});
  return communicator_.start(rounds, what);
}

}  // namespace heddle
