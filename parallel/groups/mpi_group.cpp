#include "parallel/groups/mpi_group.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

using enum Transfer::Direction;

/// Terms are summed while they are still in a cache, yet a round is long beside the pause between two.
constexpr int64_t all_inboxes_bytes = 1 << 23;
constexpr int64_t least_inbox_bytes = 1 << 15;

/// `sum` may be one of the terms.
template <class T>
void add_up(std::span<const Tensor> terms, Tensor sum) {
  in_parallel(sum.rows, [&](Range part, int) {
    std::array<float, 1024> total;
    for (int64_t start = part.begin; start < part.end; start += std::ssize(total)) {
      const int64_t count = std::min(std::ssize(total), part.end - start);
      total.fill(0);
      for (const Tensor& term : terms) {
        const T* values = term.row<T>(start);
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) total[i] += static_cast<float>(values[i]);
      }
      T* result = sum.row<T>(start);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) result[i] = T(total[i]);
    }
  });
}

Tensor part_of(Tensor vector, Range elements) {
  return vector.slice_rows(intersect(elements, {0, vector.rows}));
}

}  // namespace

MpiGroup::MpiGroup(Communicator communicator)
    : communicator_(std::move(communicator)),
      inbox_bytes_(round_up(std::max(all_inboxes_bytes / size(), least_inbox_bytes), sizeof(float))),
      inboxes_(std::make_unique_for_overwrite<std::byte[]>(inbox_bytes_ * size())) {}

Pending MpiGroup::all_gather(std::span<const SplitTensor> tensors) {
  return communicator_.start({gathering(tensors)}, "an all-gather");
}

Pending MpiGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  return communicator_.start(summing(tensors), "a reduce-scatter");
}

Pending MpiGroup::all_reduce(Tensor tensor) {
  const std::array in_place{SplitTensor{tensor, run_of(tensor, rank())}};
  std::vector<Round> rounds = summing(in_place);
  rounds.push_back(gathering(in_place));
  return communicator_.start(rounds, "an all-reduce");
}

Tensor MpiGroup::run_of(Tensor whole, int member) const {
  return whole.flat().slice_rows(split(whole.size(), size(), member));
}

MpiGroup::Round MpiGroup::gathering(std::span<const SplitTensor> tensors) const {
  Round round;
  for (const auto& [whole, own] : tensors) {
    for (int member = 0; member < size(); ++member) {
      const Tensor run = run_of(whole, member);
      if (member != rank()) {
        round.transfers.push_back({receive, member, run});
        round.transfers.push_back({send, member, own});
      } else if (run.data != own.data) {
        std::memcpy(run.data, own.data, own.bytes());
      }
    }
  }
  return round;
}

/// Each round fills the inboxes once.
std::vector<MpiGroup::Round> MpiGroup::summing(std::span<const SplitTensor> tensors) const {
  std::vector<Round> rounds;
  std::vector<Piece> pieces;
  int64_t used = 0;
  for (const SplitTensor& tensor : tensors) {
    if (size() == 1 && tensor.own.data == tensor.whole.data) continue;
    const int64_t element = size_of(tensor.whole.type);
    const int64_t longest_run = divide_up(tensor.whole.size(), size());
    for (int64_t done = 0; done < longest_run;) {
      const int64_t count = std::min(longest_run - done, (inbox_bytes_ - used) / element);
      pieces.push_back({tensor, {done, done + count}, used});
      done += count;
      used += round_up(count * element, sizeof(float));
      if (used < inbox_bytes_) continue;
      rounds.push_back(summing(std::exchange(pieces, {})));
      used = 0;
    }
  }
  if (!pieces.empty()) rounds.push_back(summing(pieces));
  return rounds;
}

/// Where `member`'s term of this rank's sum lies, or will once it has arrived.
Tensor MpiGroup::contribution(const Piece& piece, int member) const {
  Tensor term = part_of(run_of(piece.tensor.whole, rank()), piece.elements);
  if (member != rank()) term.data = inboxes_.get() + member * inbox_bytes_ + piece.inbox_offset;
  return term;
}

MpiGroup::Round MpiGroup::summing(const std::vector<Piece>& pieces) const {
  Round round;
  for (const Piece& piece : pieces) {
    for (int member = 0; member < size(); ++member) {
      if (member == rank()) continue;
      round.transfers.push_back({receive, member, contribution(piece, member)});
      round.transfers.push_back({send, member, part_of(run_of(piece.tensor.whole, member), piece.elements)});
    }
  }
  round.then = [this, pieces] {
    std::vector<Tensor> terms(size());
    for (const Piece& piece : pieces) {
      for (int member = 0; member < size(); ++member) terms[member] = contribution(piece, member);
      const Tensor sum = part_of(piece.tensor.own.flat(), piece.elements);
      with_element(sum.type, [&]<class T>(T) { add_up<T>(terms, sum); });
    }
  };
  return round;
}

}  // namespace heddle
