/// Scratch memory for the kernels, with a separate part for each thread. It grows to the largest call and
/// then stays.
#pragma once

#include <hwy/aligned_allocator.h>

#include "parallel/core/tensor.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

class ThreadMemory {
 public:
  /// A row of `count` floats for each thread, on cache lines of its own, holding whatever it last held.
  Tensor rows(int64_t count) {
    const int64_t stride = round_up(count + 1, 32);
    if (stride * thread_count() > capacity_) {
      capacity_ = stride * thread_count();
      floats_ = hwy::AllocateAligned<float>(capacity_);
      if (!floats_) throw std::bad_alloc();
      std::fill_n(floats_.get(), capacity_, 0.0F);
    }
    return {reinterpret_cast<std::byte*>(floats_.get()), DType::fp32, thread_count(), count, stride};
  }

  Tensor zeroed_rows(int64_t count) {
    const Tensor all = rows(count);
    std::fill_n(floats_.get(), all.rows * all.stride, 0.0F);
    return all;
  }

 private:
  hwy::AlignedFreeUniquePtr<float[]> floats_;
  int64_t capacity_ = 0;
};

}  // namespace heddle
