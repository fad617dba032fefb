#include "model/core/kv_cache.hpp"

namespace heddle {

/// An eighth to spare keeps the copying rare.
Tensor KvCache::table(const void* layer, Tensor fresh, int64_t count) {
  Entry& entry = entries_[layer];
  if (count <= entry.table.rows) return entry.table;
  Tensor larger{nullptr, fresh.type, count + count / 8, fresh.cols};
  Buffer memory = device_.allocate(
      larger.bytes(),
      {"the cached keys and values", "lower --batch-tokens or --beam, or in training --valid.beam"});
  larger.data = memory.get();
  if (entry.memory) device_.copy(entry.table, larger.slice_rows({0, entry.table.rows}));
  entry = {std::move(memory), larger};
  return larger;
}

int64_t KvCache::bytes() const {
  int64_t all = 0;
  for (const auto& [layer, entry] : entries_) all += entry.table.bytes();
  return all;
}

}  // namespace heddle
