#include "parallel/groups/mpi_group.hpp"

#include <array>
#include <cstring>

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

using enum Transfer::Direction;

/// Terms are summed while they are still in the cache.
constexpr int64_t all_inboxes_bytes = 1 << 20;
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
      inboxes_(inbox_bytes_ * size()) {}

Tensor MpiGroup::run_of(Tensor whole, int member) const {
  return whole.flat().slice_rows(split(whole.size(), size(), member));
}

Pending MpiGroup::all_gather(std::span<const SplitTensor> tensors) {
  std::vector<Transfer> transfers;
  for (const auto& [whole, own] : tensors) {
    for (int member = 0; member < size(); ++member) {
      const Tensor run = run_of(whole, member);
      if (member != rank()) {
        transfers.push_back({receive, member, run});
        transfers.push_back({send, member, own});
      } else if (run.data != own.data) {
        std::memcpy(run.data, own.data, own.bytes());
      }
    }
  }
  communicator_.exchange(transfers);
  return settle(tensors);
}

/// After a burst of messages, Open MPI may still hold acknowledgements that go out only inside its calls. A
/// rank that went back to computing then would keep its peers waiting for as long as it computes.
Pending MpiGroup::settle(std::span<const SplitTensor> tensors) const {
  if (tensors.size() > 1) communicator_.barrier();
  return {};
}

Pending MpiGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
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
      reduce(pieces);
      pieces.clear();
      used = 0;
    }
  }
  reduce(pieces);
  return settle(tensors);
}

/// Where `member`'s term of this rank's sum lies, or will once it has arrived.
Tensor MpiGroup::contribution(const Piece& piece, int member) {
  Tensor term = part_of(run_of(piece.tensor.whole, rank()), piece.elements);
  if (member != rank()) term.data = inboxes_.data() + member * inbox_bytes_ + piece.inbox_offset;
  return term;
}

void MpiGroup::reduce(std::span<const Piece> pieces) {
  std::vector<Transfer> transfers;
  for (const Piece& piece : pieces) {
    for (int member = 0; member < size(); ++member) {
      if (member == rank()) continue;
      transfers.push_back({receive, member, contribution(piece, member)});
      transfers.push_back({send, member, part_of(run_of(piece.tensor.whole, member), piece.elements)});
    }
  }
  communicator_.exchange(transfers);

  std::vector<Tensor> terms(size());
  for (const Piece& piece : pieces) {
    for (int member = 0; member < size(); ++member) terms[member] = contribution(piece, member);
    const Tensor sum = part_of(piece.tensor.own.flat(), piece.elements);
    with_element(sum.type, [&]<class T>(T) { add_up<T>(terms, sum); });
  }
}

Pending MpiGroup::all_reduce(Tensor tensor) {
  const std::array in_place{SplitTensor{tensor, run_of(tensor, rank())}};
  reduce_scatter(in_place).wait();
  return all_gather(in_place);
}

Pending MpiGroup::exchange(std::span<const Transfer> transfers) {
  communicator_.exchange(transfers);
  return {};
}

}  // namespace heddle
