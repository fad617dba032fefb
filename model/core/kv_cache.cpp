#include "model/core/kv_cache.hpp"

namespace heddle {

Tensor KvCache::of(const std::string& layer, Side side, Tensor fresh) {
  const Tensor no_rows{fresh.data, fresh.type, 0, fresh.cols};
  return entries_.try_emplace({layer, side}, Entry{no_rows}).first->second.tensor;
}

void KvCache::reserve(Device& device, Side side, int64_t rows, int64_t rows_to_keep) {
  for (auto& [key, entry] : entries_) {
    if (key.second != side || rows <= entry.tensor.rows) continue;
    Tensor larger{nullptr, entry.tensor.type, rows, entry.tensor.cols};
    Buffer memory = device.allocate(
        larger.bytes(), {"the KV cache", "lower --batch-tokens or --beam, or in training --valid.beam"});
    larger.data = memory.get();
    const Range kept{0, rows_to_keep};
    if (!kept.empty()) device.copy(entry.tensor.slice_rows(kept), larger.slice_rows(kept));
    entry = {larger, std::move(memory)};
  }
}

int64_t KvCache::row_bytes(Side side) const {
  int64_t bytes = 0;
  for (const auto& [key, entry] : entries_) {
    if (key.second == side) bytes += entry.tensor.cols * size_of(entry.tensor.type);
  }
  return bytes;
}

}  // namespace heddle
