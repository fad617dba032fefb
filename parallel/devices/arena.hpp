/// A stack allocator for tensors in one buffer, so that a step allocates nothing.
#pragma once

#include "parallel/devices/device.hpp"

namespace heddle {

class Arena {
 public:
  /// An arena with no memory, whose tensors must not be touched. Its peak tells how large a real one must be.
  Arena();
  Arena(Device& device, int64_t bytes, Purpose purpose);
  /// In another's memory, which must outlive it. Its tensors are aligned only as well as that is.
  explicit Arena(Tensor borrowed);

  Tensor tensor(int64_t rows, int64_t cols, DType type) {
    return {take(rows * cols * size_of(type)), type, rows, cols};
  }

  template <class T>
  std::span<T> array(size_t count) {
    return {reinterpret_cast<T*>(take(static_cast<int64_t>(count * sizeof(T)))), count};
  }

  void clear() { used_ = 0; }
  int64_t peak() const { return peak_; }

  /// Gives back, when it ends, all that was taken since it began.
  class [[nodiscard]] Scope {
   public:
    explicit Scope(Arena& arena) : arena_(arena), mark_(arena.used_) {}
    ~Scope() { arena_.used_ = mark_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Arena& arena_;
    int64_t mark_;
  };

 private:
  std::byte* take(int64_t bytes);

  Buffer buffer_;
  int64_t capacity_;
  int64_t used_ = 0;
  int64_t peak_ = 0;
};

/// An arena just large enough for what `lay_out` takes. It is called twice: to measure, then for real.
Arena fitted_arena(Device& device, Purpose purpose, const std::function<void(Arena&)>& lay_out);

}  // namespace heddle
