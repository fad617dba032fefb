/// Tensors whose values are read or computed a rectangle at a time, so that none has to fit in memory.
#pragma once

#include <map>

#include "parallel/core/tensor_shard.hpp"

namespace heddle {

/// A matrix, or a vector, which is read as one column.
struct LazyTensor {
  std::vector<int64_t> shape;
  std::function<std::vector<float>(Range rows, Range cols)> read;

  Range rows() const { return {0, shape.front()}; }
  Range cols() const { return {0, shape.size() == 2 ? shape.back() : 1}; }
};

using LazyTensors = std::map<std::string, LazyTensor>;

/// The index in the source for each index in the result.
using IndexMap = std::function<int64_t(int64_t)>;

LazyTensor filled(std::vector<int64_t> shape, float value);
LazyTensor holding(std::vector<int64_t> shape, std::vector<float> values);

/// A vector becomes a matrix of one row.
LazyTensor transposed(const LazyTensor& tensor);
LazyTensor scaled(const LazyTensor& tensor, double factor);
LazyTensor rows_of(const LazyTensor& tensor, Range rows);
/// The rows of one after those of the other.
LazyTensor stacked(const std::vector<LazyTensor>& parts);
LazyTensor with_rows_reordered(const LazyTensor& tensor, const IndexMap& source);
LazyTensor with_cols_reordered(const LazyTensor& tensor, const IndexMap& source);

/// Whether they have one shape, and no two values are further apart than the tolerance.
bool are_equal(const LazyTensor& first, const LazyTensor& second, float tolerance = 0);

}  // namespace heddle
