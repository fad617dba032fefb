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

void fill(std::span<unsigned char> bytes) { std::memset(bytes.data(), poison, bytes.size()); }

/// The bytes that are no longer poison.
size_t written(std::span<const unsigned char> bytes) {
  return bytes.size() - std::ranges::count(bytes, poison);
}

}  // namespace

SharedMemory::SharedMemory(size_t dynamic_bytes, size_t limit)
    : storage_(thread_local_storage()),
      hosts_(storage_.begin(), storage_.end()),
      dynamic_bytes_(dynamic_bytes),
      limit_(limit) {
  const size_t start = dynamic_shared - storage_.data();
  before_ = storage_.first(start);
  after_ = storage_.subspan(start + sizeof dynamic_shared);
  fill(dynamic_shared);
}

SharedMemory::~SharedMemory() { std::ranges::copy(hosts_, storage_.begin()); }

void SharedMemory::poison_all() {
  for (const std::span part : {before_, std::span(dynamic_shared, dynamic_bytes_), after_}) fill(part);
}

void SharedMemory::check_use() const {
  const std::span unasked = std::span(dynamic_shared).subspan(dynamic_bytes_);
  if (unasked.front() != poison || std::memcmp(unasked.data(), unasked.data() + 1, unasked.size() - 1) != 0) {
    fault("a kernel wrote past its {} bytes of dynamic shared memory", dynamic_bytes_);
  }
  // nvcc checks a kernel that has only static variables.
  if (dynamic_bytes_ == 0) return;
  const size_t static_bytes = written(before_) + written(after_);
  if (static_bytes + dynamic_bytes_ > limit_) {
    fault("a kernel has {} dynamic and at least {} static bytes of shared memory, and may have {} in all",
          dynamic_bytes_, static_bytes, limit_);
  }
}

}  // namespace emulator

}  // namespace heddle
