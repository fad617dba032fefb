/// The description of a shard of a parameter. Initialising, saving and loading all work from it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// A rectangle of a whole tensor. Its values are always listed densely, row by row.
struct TensorShard {
  std::string name;            ///< the whole tensor's path in model.h5
  std::vector<int64_t> shape;  ///< the whole tensor's: {rows, columns}, or {rows} for a vector
  Range rows;
  Range cols = {0, 1};

  int64_t size() const { return rows.size() * cols.size(); }
  friend bool operator==(const TensorShard&, const TensorShard&) = default;
};

/// All of a tensor, as a shard.
inline TensorShard whole(std::string name, std::vector<int64_t> shape) {
  const Range rows{0, shape.front()};
  const Range cols{0, shape.size() == 2 ? shape.back() : 1};
  return {std::move(name), std::move(shape), rows, cols};
}

/// Puts the values of any shard into a span of its size: from a file, say, or from the random generator.
using ShardSource = std::function<void(const TensorShard&, std::span<float>)>;

}  // namespace heddle
