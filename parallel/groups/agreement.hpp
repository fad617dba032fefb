/// Small collectives by which ranks compare what they have, in a time that grows with the log of their
/// number.
#pragma once

#include <optional>

#include "parallel/groups/communicator.hpp"

namespace heddle {

inline double max_over(const Communicator& ranks, double own) {
  ranks.all_reduce(std::span(&own, 1), [](std::span<double> earlier, std::span<const double> later) {
    earlier[0] = std::max(earlier[0], later[0]);
  });
  return own;
}

/// The first of the ranks on which it holds, if there is one.
inline std::optional<int> first_rank_where(const Communicator& ranks, bool holds) {
  const auto first = static_cast<int>(-max_over(ranks, holds ? -ranks.rank() : -ranks.size()));
  return first < ranks.size() ? std::optional(first) : std::nullopt;
}

struct Disagreement {
  std::string of_rank_0;
  int rank;  ///< the first that has another text
  std::string of_that_rank;
};

/// None if all ranks give the same text.
inline std::optional<Disagreement> find_disagreement(const Communicator& ranks, const std::string& own) {
  std::string first = ranks.broadcast(own);
  const std::optional<int> other = first_rank_where(ranks, own != first);
  if (!other) return std::nullopt;
  return Disagreement{std::move(first), *other, ranks.broadcast(own, *other)};
}

}  // namespace heddle
