/// The one place where the CUDA runtime's statuses are checked, and the one owner of its handles.
#pragma once

#include <cuda_runtime.h>

#include <exception>
#include <memory>
#include <type_traits>

namespace heddle {

/// Throws unless all went well. A kernel's fault shows at some later call, so `file` and `line` are a clue.
void check(cudaError_t status, const char* file = __builtin_FILE(), int line = __builtin_LINE());

/// Releasing may wait for the GPU, and the GPU for a rank that will never answer. So what an error unwinds is
/// left to the end of the process.
template <auto destroy>
struct Release {
  template <class Handle>
  void operator()(Handle handle) const {
    if (std::uncaught_exceptions() == 0) (void)destroy(handle);
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<destroy>>;

}  // namespace heddle
