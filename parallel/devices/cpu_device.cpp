#include "parallel/devices/cpu_device.hpp"

#include <sys/mman.h>

#include <cstring>

#include "parallel/core/messages.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// Calls `body` on all threads with ranges of rows: as long as they can be if `dense`, else of one row.
void for_contiguous_rows(int64_t rows, bool dense, const std::function<void(Range)>& body) {
  in_parallel(rows, [&](Range part, int) {
    const int64_t step = dense ? part.size() : 1;
    for (int64_t row = part.begin; row < part.end; row += step) body({row, row + step});
  });
}

}  // namespace

Buffer CpuDevice::allocate(int64_t bytes, Purpose purpose) {
  // Fresh pages are zero, and cost nothing until they are touched.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw Error("out of memory: {:.2f} GB are needed for {}; {}", gigabytes(bytes), purpose.what,
                purpose.remedy);
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
}

void CpuDevice::upload(std::span<const std::byte> from, std::byte* to) { std::ranges::copy(from, to); }

void CpuDevice::download(const std::byte* from, std::span<std::byte> to) {
  std::copy_n(from, to.size(), to.data());
}

void CpuDevice::copy(Tensor from, Tensor to) {
  for_contiguous_rows(to.rows, from.dense() && to.dense(), [&](Range rows) {
    const Tensor part = to.slice_rows(rows);
    std::memcpy(part.data, from.slice_rows(rows).data, part.bytes());
  });
}

void CpuDevice::zero(Tensor tensor) {
  for_contiguous_rows(tensor.rows, tensor.dense(), [&](Range rows) {
    const Tensor part = tensor.slice_rows(rows);
    std::memset(part.data, 0, part.bytes());
  });
}

}  // namespace heddle
