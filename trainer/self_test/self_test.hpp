/// Holds a GPU against the CPU, on three small models that together call every kernel.
#pragma once

#include <optional>

#include "model/kernels/kernels.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

struct SelfTest {
  DType precision;
  bool long_sequences =
      false;  ///< whether to try attention on those too, which may compile kernels for seconds
};

/// Compares each kernel call of a step with the CPU's on the same inputs, and then the losses of a few steps.
/// Returns the first thing that is wrong, if any is. It takes no other rank.
std::optional<std::string> find_fault(Device& device, Kernels& kernels, SelfTest test);

}  // namespace heddle
