#include "parallel/groups/mpi_group.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

using enum Transfer::Direction;

/// Terms are summed while they are still in a cache, yet a round is long beside the pause between two.
constexpr int64_t all_buffers_bytes = 1 << 23;
constexpr int64_t least_buffer_bytes = 1 << 15;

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
      buffer_bytes_(round_up(std::max(all_buffers_bytes / size(), least_buffer_bytes), sizeof(float))),
      receive_buffers_(std::make_unique_for_overwrite<std::byte[]>(buffer_bytes_ * size())) {}

Pending MpiGroup::all_gather(std::span<const SplitTensor> tensors) {
  return communicator_.start({gather_round(tensors)}, "an all-gather");
}

Pending MpiGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  return communicator_.start(reduce_rounds(tensors), "a reduce-scatter");
}

Pending MpiGroup::all_reduce(Tensor tensor) {
  const std::array in_place{SplitTensor{tensor, range_of(tensor, rank())}};
  std::vector<Round> rounds = reduce_rounds(in_place);
  rounds.push_back(gather_round(in_place));
  return communicator_.start(rounds, "an all-reduce");
}

Tensor MpiGroup::range_of(Tensor whole, int member) const {
  return whole.flat().slice_rows(split(whole.size(), size(), member));
}

MpiGroup::Round MpiGroup::gather_round(std::span<const SplitTensor> tensors) const {
  Round round;
  for (const auto& [whole, own] : tensors) {
    for (int member = 0; member < size(); ++member) {
      const Tensor range = range_of(whole, member);
      if (member != rank()) {
        round.transfers.push_back({receive, member, range});
        round.transfers.push_back({send, member, own});
      } else if (range.data != own.data) {
        std::memcpy(range.data, own.data, own.bytes());
      }
    }
  }
  return round;
}

/// Each round fills the receive buffers once.
std::vector<MpiGroup::Round> MpiGroup::reduce_rounds(std::span<const SplitTensor> tensors) const {
  std::vector<Round> rounds;
  std::vector<Segment> segments;
  int64_t used = 0;
  for (const SplitTensor& tensor : tensors) {
    if (size() == 1 && tensor.own.data == tensor.whole.data) continue;
    const int64_t element = size_of(tensor.whole.type);
    const int64_t longest_range = divide_up(tensor.whole.size(), size());
    for (int64_t done = 0; done < longest_range;) {
      const int64_t count = std::min(longest_range - done, (buffer_bytes_ - used) / element);
      segments.push_back({tensor, {done, done + count}, used});
      done += count;
      used += round_up(count * element, sizeof(float));
      if (used < buffer_bytes_) continue;
      rounds.push_back(reduce_round(std::exchange(segments, {})));
      used = 0;
    }
  }
  if (!segments.empty()) rounds.push_back(reduce_round(segments));
  return rounds;
}

/// Where `member`'s term of this rank's sum lies, or will once it has arrived.
Tensor MpiGroup::contribution(const Segment& segment, int member) const {
  Tensor term = part_of(range_of(segment.tensor.whole, rank()), segment.elements);
  if (member != rank()) term.data = receive_buffers_.get() + member * buffer_bytes_ + segment.buffer_offset;
  return term;
}

MpiGroup::Round MpiGroup::reduce_round(const std::vector<Segment>& segments) const {
  Round round;
  for (const Segment& segment : segments) {
    for (int member = 0; member < size(); ++member) {
      if (member == rank()) continue;
      round.transfers.push_back({receive, member, contribution(segment, member)});
      round.transfers.push_back(
          {send, member, part_of(range_of(segment.tensor.whole, member), segment.elements)});
    }
  }
  round.then = [this, segments] {
    std::vector<Tensor> terms(size());
    for (const Segment& segment : segments) {
      for (int member = 0; member < size(); ++member) terms[member] = contribution(segment, member);
      const Tensor sum = part_of(segment.tensor.own.flat(), segment.elements);
      with_element(sum.type, [&]<class T>(T) { add_up<T>(terms, sum); });
    }
  };
  return round;
}

}  // namespace heddle
