/// The device memory of one micro-batch: what its backward will read, and scratch space.
#pragma once

#include <optional>
#include <utility>

#include "parallel/devices/arena.hpp"

namespace heddle {

/// Tensors have the activations' type unless another is given.
class ActivationMemory {
 public:
  /// Clears `kept`.
  ActivationMemory(Device& device, DType type, Arena& kept, Arena& scratch)
      : device_(device), type_(type), kept_(&kept), scratch_(scratch) {
    kept.clear();
  }

  /// Lasts until the backward has ended.
  Tensor keep(int64_t rows, int64_t cols, std::optional<DType> type = {}) {
    return kept_->tensor(rows, cols, type.value_or(type_));
  }
  Arena& kept() { return *kept_; }
  /// Makes `keep` allocate from another arena. Returns the previous one.
  Arena& keep_in(Arena& arena) { return *std::exchange(kept_, &arena); }

  /// Lasts until the innermost `scope` ends.
  Tensor scratch(int64_t rows, int64_t cols, std::optional<DType> type = {}) {
    return scratch_.tensor(rows, cols, type.value_or(type_));
  }
  Arena::Scope scope() { return Arena::Scope(scratch_); }

  /// For the gradient of a linear layer's output, which must last until the weight's gradient is computed.
  /// It is scratch memory, or kept memory after `keep_gradients`.
  Tensor gradient(int64_t rows, int64_t cols) {
    return keeps_gradients_ ? keep(rows, cols) : scratch(rows, cols);
  }
  void keep_gradients() { keeps_gradients_ = true; }
  bool keeps_gradients() const { return keeps_gradients_; }

  /// Copies host values into kept memory.
  template <class T>
  std::span<const T> upload(const std::vector<T>& values) {
    const std::span<T> copy = kept_->array<T>(values.size());
    device_.upload(std::as_bytes(std::span(values)), std::as_writable_bytes(copy).data());
    return copy;
  }

  void copy(Tensor from, Tensor to) { device_.copy(from, to); }
  Tensor zeroed(Tensor tensor) {
    device_.zero(tensor);
    return tensor;
  }

 private:
  Device& device_;
  DType type_;
  Arena* kept_;
  Arena& scratch_;
  bool keeps_gradients_ = false;
};

}  // namespace heddle
