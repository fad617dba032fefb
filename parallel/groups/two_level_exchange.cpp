#include "parallel/groups/two_level_exchange.hpp"

#include <array>
#include <cstring>

namespace heddle {

namespace {

const std::vector<int>& host_of(int rank, const TwoLevelExchange::Hosts& hosts) {
  return *std::ranges::find_if(hosts, [&](const auto& host) { return std::ranges::count(host, rank) > 0; });
}

std::vector<int> ranks_at(size_t place, const TwoLevelExchange::Hosts& hosts) {
  std::vector<int> ranks;
  for (const std::vector<int>& host : hosts) ranks.push_back(host[place]);
  return ranks;
}

}  // namespace

TwoLevelExchange::TwoLevelExchange(const Hosts& hosts, int own_rank)
    : within_host_(host_of(own_rank, hosts), own_rank),
      between_hosts_(ranks_at(within_host_.own_member(), hosts), own_rank) {
  for (size_t place = 0; place < hosts.front().size(); ++place)
    std::ranges::copy(ranks_at(place, hosts), std::back_inserter(ranks_));
  buffer_ = std::make_unique_for_overwrite<std::byte[]>(buffer_bytes(members()) * members());
}

void TwoLevelExchange::add_all_gather(std::span<const SplitTensor> tensors, Rounds& rounds) const {
  for (const Load& load : loads_of(tensors)) {
    rounds.push_back(copying_own(load, Copy::pack));
    between_hosts_.add_all_gather(std::array{load.between_hosts}, rounds);
    within_host_.add_all_gather(std::array{load.within_host}, rounds);
    rounds.push_back(copying_wholes(load, Copy::unpack));
  }
}

void TwoLevelExchange::add_reduce_scatter(std::span<const SplitTensor> tensors, Rounds& rounds) const {
  for (const Load& load : loads_of(tensors)) {
    rounds.push_back(copying_wholes(load, Copy::pack));
    within_host_.add_reduce_scatter(std::array{load.within_host}, rounds);
    between_hosts_.add_reduce_scatter(std::array{load.between_hosts}, rounds);
    rounds.push_back(copying_own(load, Copy::unpack));
  }
}

std::vector<TwoLevelExchange::Load> TwoLevelExchange::loads_of(std::span<const SplitTensor> tensors) const {
  std::vector<Load> loads;
  for (const DType type : {DType::fp32, DType::bf16}) {
    std::vector<SplitTensor> of_type(tensors.begin(), tensors.end());
    std::erase_if(of_type, [&](const SplitTensor& one) { return one.whole.type != type; });
    for (const std::vector<Segment>& segments : in_buffer_loads(of_type, members())) {
      const int64_t length = segments.back().buffer_offset / size_of(type) + segments.back().elements.size();
      const Tensor all{buffer_.get(), type, members() * length, 1};
      const Tensor of_place = part_of(all, within_host_.members(), within_host_.own_member());
      const Tensor own = part_of(of_place, between_hosts_.members(), between_hosts_.own_member());
      loads.push_back({segments, {all, of_place}, {of_place, own}});
    }
  }
  return loads;
}

Communicator::Round TwoLevelExchange::copying_wholes(const Load& load, Copy copy) const {
  return {.then = [=, this] {
    for (const Segment& segment : load.segments) {
      for (int i = 0; i < members(); ++i) {
        const Tensor part = part_of(segment.tensor.whole, members(), ranks_[i]);
        // The rank may be reading `own` meanwhile, which already has these values.
        if (copy == Copy::unpack && part.data == segment.tensor.own.data &&
            part.size() == segment.tensor.own.size())
          continue;
        copy_segment(segment, part, part_of(load.within_host.whole, members(), i), copy);
      }
    }
  }};
}

Communicator::Round TwoLevelExchange::copying_own(const Load& load, Copy copy) {
  return {.then = [=] {
    for (const Segment& segment : load.segments)
      copy_segment(segment, segment.tensor.own, load.between_hosts.own, copy);
  }};
}

/// `packed` is one member's part of the buffer.
void TwoLevelExchange::copy_segment(const Segment& segment, Tensor part, Tensor packed, Copy copy) {
  const Tensor values = segment.within(part);
  std::byte* const place = packed.data + segment.buffer_offset;
  if (copy == Copy::pack) {
    std::memcpy(place, values.data, values.bytes());
  } else {
    std::memcpy(values.data, place, values.bytes());
  }
}

}  // namespace heddle
