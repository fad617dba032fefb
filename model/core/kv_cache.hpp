/// The KV cache: for each attention layer, the keys and values of the tokens that decoding has read so far.
/// A recurrent layer keeps its state after each token here.
#pragma once

#include <map>
#include <string>

#include "model/core/batch.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

/// A dry run tells it the layers and their widths, and `reserve` then allocates their rows. Each batch says
/// which rows it writes and reads. Cross-attention's rows are on the source side.
class KvCache {
 public:
  /// The layer's cache, with a row for each token. The first call registers it with the type and the width of
  /// `fresh`. LayerContext::with_cached writes the rows.
  Tensor of(const std::string& layer, Side side, Tensor fresh);

  /// Gives each layer at least so many rows on this side. The first `rows_to_keep` keep their contents.
  void reserve(Device& device, Side side, int64_t rows, int64_t rows_to_keep = 0);

  /// Of one token, over all the layers.
  int64_t row_bytes(Side side) const;

 private:
  struct Entry {
    Tensor tensor;
    Buffer memory;
  };

  std::map<std::pair<std::string, Side>, Entry> entries_;
};

}  // namespace heddle
