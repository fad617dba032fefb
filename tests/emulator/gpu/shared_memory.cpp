#include "tests/emulator/gpu/shared_memory.hpp"

#include <link.h>

#include <algorithm>
#include <cstring>

#include "tests/emulator/gpu/machine.hpp"

namespace heddle {

/// The array that kernels declare `extern __shared__`.
alignas(128) thread_local unsigned char dynamic_shared[228 * 1024];

namespace emulator {

namespace {

/// This thread's copy, without that of the shared libraries. The program is the first module to be listed.
std::span<unsigned char> thread_local_storage() {
  std::span<unsigned char> storage;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* result) {
        for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_TLS) continue;
          *static_cast<std::span<unsigned char>*>(result) = {
              static_cast<unsigned char*>(module->dlpi_tls_data), segment.p_memsz};
        }
        return 1;
      },
      &storage);
  return storage;
}

void fill(unsigned char* begin, unsigned char* end) { std::memset(begin, poison, end - begin); }

size_t written(const unsigned char* begin, const unsigned char* end) {
  return end - begin - std::count(begin, end, poison);
}

}  // namespace

SharedMemory::SharedMemory(size_t dynamic_bytes, size_t limit)
    : storage_(thread_local_storage()),
      unasked_(std::span(dynamic_shared).subspan(dynamic_bytes)),
      hosts_(storage_.data(), dynamic_shared),
      dynamic_bytes_(dynamic_bytes),
      limit_(limit) {
  hosts_.insert(hosts_.end(), std::end(dynamic_shared), storage_.data() + storage_.size());
  std::ranges::fill(unasked_, poison);
}

SharedMemory::~SharedMemory() {
  const auto middle = hosts_.begin() + (dynamic_shared - storage_.data());
  std::copy(hosts_.begin(), middle, storage_.data());
  std::copy(middle, hosts_.end(), std::end(dynamic_shared));
}

void SharedMemory::poison_all() {
  fill(storage_.data(), unasked_.data());
  fill(std::end(dynamic_shared), storage_.data() + storage_.size());
}

void SharedMemory::check_use() const {
  if (unasked_.front() != poison ||
      std::memcmp(unasked_.data(), unasked_.data() + 1, unasked_.size() - 1) != 0) {
    fault("a kernel wrote past its {} bytes of dynamic shared memory", dynamic_bytes_);
  }
  // nvcc checks a kernel that has only static variables.
  if (dynamic_bytes_ == 0) return;
  const size_t static_bytes = written(storage_.data(), dynamic_shared) +
                              written(std::end(dynamic_shared), storage_.data() + storage_.size());
  if (static_bytes + dynamic_bytes_ > limit_) {
    fault("a kernel has {} dynamic and at least {} static bytes of shared memory, and may have {} in all",
          dynamic_bytes_, static_bytes, limit_);
  }
}

}  // namespace emulator

}  // namespace heddle
