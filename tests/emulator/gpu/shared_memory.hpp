/// Shared memory. `__shared__` means `thread_local` here, so it is the program's thread-local storage.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace heddle::emulator {

/// Borrows all of that storage for one launch, and puts back what the host had in it.
class SharedMemory {
 public:
  /// `limit` is for the static and dynamic bytes together.
  SharedMemory(size_t dynamic_bytes, size_t limit);
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  /// Before each block.
  void poison_all();

  /// After the last: a fault if the kernel wrote to more than it had asked for.
  void check_use() const;

 private:
  std::span<unsigned char> storage_;
  std::span<unsigned char> before_;  ///< the static variables on either side of the dynamic array
  std::span<unsigned char> after_;
  std::vector<unsigned char> hosts_;
  size_t dynamic_bytes_;
  size_t limit_;
};

}  // namespace heddle::emulator
