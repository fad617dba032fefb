/// The keys and values that decoding has computed so far, for each attention layer.
#pragma once

#include <map>

#include "parallel/devices/device.hpp"

namespace heddle {

class Cache {
 public:
  explicit Cache(Device& device) : device_(device) {}

  /// Adds rows below the layer's earlier ones, and returns them all.
  Tensor extend(const void* layer, Tensor fresh);

  /// Forgets the rows, and keeps their memory for the next batch.
  void clear();

 private:
  struct Entry {
    Buffer memory;
    int64_t capacity = 0;  ///< in rows
    int64_t rows = 0;
  };

  Device& device_;
  std::map<const void*, Entry> entries_;
};

}  // namespace heddle
