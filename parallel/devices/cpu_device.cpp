#include "parallel/devices/cpu_device.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <exception>
#include <fstream>

#include "parallel/core/control_group.hpp"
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

void CpuDevice::forget_peak() { std::ofstream("/proc/self/clear_refs") << "5"; }

int64_t CpuDevice::capacity() const {
  const auto installed = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
  return static_cast<int64_t>(std::min(installed, control_group_limits().bytes));
}

/// All of the process that has been resident. getrusage would also count whatever program started it.
int64_t CpuDevice::peak_bytes() const {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

Buffer CpuDevice::allocate(int64_t bytes, Purpose purpose) {
  // Fresh pages are zero, and cost nothing until they are touched.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw Error("out of memory: {:.2f} GB are needed for {}; {}", gigabytes(bytes), purpose.what,
                purpose.remedy);
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  // AddressSanitizer does not know where a mapping's bytes end. Other builds skip these marks.
  const int64_t slack = round_up(bytes, sysconf(_SC_PAGE_SIZE)) - bytes;
  ASAN_POISON_MEMORY_REGION(static_cast<std::byte*>(memory) + bytes, slack);
  return {static_cast<std::byte*>(memory), [bytes, slack](std::byte* start) {
            ASAN_UNPOISON_MEMORY_REGION(start + bytes, slack);
            // While an error unwinds, other ranks may still be reading a message from here.
            if (std::uncaught_exceptions() == 0) munmap(start, bytes);
          }};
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
