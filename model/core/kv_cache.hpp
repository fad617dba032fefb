/// The keys and values that decoding has computed so far, for each attention layer.
#pragma once

#include <map>

#include "parallel/devices/device.hpp"

namespace heddle {

/// Whoever decodes says in each batch which rows to write and to read, and so reuses those that are free.
class KvCache {
 public:
  explicit KvCache(Device& device) : device_(device) {}

  /// The layer's table of at least `count` rows, which are like those of `fresh`. Its rows keep their
  /// contents.
  Tensor table(const void* layer, Tensor fresh, int64_t count);

  /// Of all the tables.
  int64_t bytes() const;

 private:
  struct Entry {
    Buffer memory;
    Tensor table;
  };

  Device& device_;
  std::map<const void*, Entry> entries_;
};

}  // namespace heddle
