#include "parallel/groups/collective_algorithm.hpp"

namespace heddle {

std::vector<std::vector<CollectiveAlgorithm::Segment>> CollectiveAlgorithm::in_buffer_loads(
    std::span<const SplitTensor> tensors, int members) {
  const int64_t room = buffer_bytes(members);
  std::vector<std::vector<Segment>> loads;
  int64_t used = room;
  for (const SplitTensor& tensor : tensors) {
    const int64_t element = size_of(tensor.whole.type);
    const int64_t longest_part = divide_up(tensor.whole.size(), members);
    for (int64_t done = 0; done < longest_part;) {
      if (used == room) {
        loads.emplace_back();
        used = 0;
      }
      const int64_t count = std::min(longest_part - done, (room - used) / element);
      loads.back().push_back({tensor, {done, done + count}, used});
      done += count;
      used += round_up(count * element, sizeof(float));
    }
  }
  return loads;
}

}  // namespace heddle
