#include "model/cache.hpp"

namespace heddle {

Tensor Cache::extend(const void* layer, Tensor fresh) {
  Entry& entry = entries_[layer];
  const auto first = [&](const Buffer& memory, int64_t rows) {
    return Tensor{memory.get(), fresh.type, rows, fresh.cols};
  };
  const Range added{entry.rows, entry.rows + fresh.rows};
  if (added.end > entry.capacity) {
    entry.capacity = 2 * added.end;
    Buffer larger = device_.allocate(
        first(entry.memory, entry.capacity).bytes(),
        {"the cached keys and values", "lower --batch-tokens or --beam, or in training --valid.beam"});
    device_.copy(first(entry.memory, entry.rows), first(larger, entry.rows));
    entry.memory = std::move(larger);
  }
  entry.rows = added.end;
  const Tensor all = first(entry.memory, entry.rows);
  device_.copy(fresh, all.slice_rows(added));
  return all;
}

void Cache::clear() {
  for (auto& [layer, entry] : entries_) entry.rows = 0;
}

}  // namespace heddle
