#include "parallel/groups/direct_exchange.hpp"

#include <array>
#include <cstring>

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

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

}  // namespace

DirectExchange::DirectExchange(std::vector<int> ranks, int own_rank)
    : ranks_(std::move(ranks)),
      own_(static_cast<int>(std::ranges::find(ranks_, own_rank) - ranks_.begin())),
      receive_buffers_(std::make_unique_for_overwrite<std::byte[]>(buffer_bytes(members()) * members())) {}

void DirectExchange::add_all_gather(std::span<const SplitTensor> tensors, Rounds& rounds) const {
  std::vector<Transfer>& transfers = rounds.emplace_back().transfers;
  for (const auto& [whole, own] : tensors) {
    for (int member = 0; member < members(); ++member) {
      const Tensor part = part_of(whole, members(), member);
      if (member != own_) {
        transfers.push_back({Transfer::Direction::receive, ranks_[member], part});
        transfers.push_back({Transfer::Direction::send, ranks_[member], own});
      } else if (part.data != own.data) {
        std::memcpy(part.data, own.data, own.bytes());
      }
    }
  }
}

void DirectExchange::add_reduce_scatter(std::span<const SplitTensor> tensors, Rounds& rounds) const {
  std::vector<SplitTensor> to_sum(tensors.begin(), tensors.end());
  std::erase_if(to_sum,
                [&](const SplitTensor& one) { return members() == 1 && one.own.data == one.whole.data; });
  for (const std::vector<Segment>& segments : in_buffer_loads(to_sum, members())) {
    Communicator::Round& round = rounds.emplace_back();
    for (const Segment& segment : segments) {
      for (int member = 0; member < members(); ++member) {
        if (member == own_) continue;
        round.transfers.push_back({Transfer::Direction::receive, ranks_[member], term_of(segment, member)});
        round.transfers.push_back({Transfer::Direction::send, ranks_[member],
                                   segment.within(part_of(segment.tensor.whole, members(), member))});
      }
    }
    round.then = [this, segments] { sum(segments); };
  }
}

/// Where `member`'s term of this rank's sum lies, or will once it has arrived.
Tensor DirectExchange::term_of(const Segment& segment, int member) const {
  Tensor term = segment.within(part_of(segment.tensor.whole, members(), own_));
  if (member != own_)
    term.data = receive_buffers_.get() + member * buffer_bytes(members()) + segment.buffer_offset;
  return term;
}

void DirectExchange::sum(std::span<const Segment> segments) const {
  std::vector<Tensor> terms(members());
  for (const Segment& segment : segments) {
    for (int member = 0; member < members(); ++member) terms[member] = term_of(segment, member);
    const Tensor result = segment.within(segment.tensor.own);
    with_element(result.type, [&]<class T>(T) { add_up<T>(terms, result); });
  }
}

}  // namespace heddle
