/// A view of a row-major matrix in some device's memory. It owns nothing.
#pragma once

#include <cstddef>

#include "parallel/core/bfloat16.hpp"
#include "parallel/core/range.hpp"

namespace heddle {

enum class DType { fp32, bf16 };

constexpr int64_t size_of(DType type) { return type == DType::fp32 ? 4 : 2; }

/// Calls `body` with a value of the host's type for `type`, so that one generic lambda serves both.
template <class Body>
decltype(auto) with_element(DType type, Body&& body) {
  return type == DType::fp32 ? body(float{}) : body(BFloat16{});
}

/// A vector of n is n rows of one column. A default Tensor stands for an argument that is left out.
struct Tensor {
  std::byte* data = nullptr;
  DType type = DType::fp32;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = cols;  ///< elements from one row to the next

  explicit operator bool() const { return data != nullptr; }
  int64_t size() const { return rows * cols; }
  int64_t bytes() const { return size() * size_of(type); }
  bool dense() const { return stride == cols; }

  template <class T>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data) + index * stride;
  }

  Tensor slice_rows(Range range) const {
    return {data + range.begin * stride * size_of(type), type, range.size(), cols, stride};
  }

  Tensor slice_cols(Range range) const {
    return {data + range.begin * size_of(type), type, rows, range.size(), stride};
  }

  /// The elements of a dense tensor, as a vector.
  Tensor flat() const { return {data, type, size(), 1}; }
};

}  // namespace heddle
