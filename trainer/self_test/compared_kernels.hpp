/// Kernels that record their results on one device, and kernels that hold another's against that record.
#pragma once

#include <deque>

#include "model/kernels/kernels.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

/// The values of each tensor that each call has written, in order.
using KernelRecord = std::deque<std::vector<float>>;

class RecordingKernels final : public Kernels {
 public:
  /// With the other device's `traits`, the layers make the same calls on both.
  RecordingKernels(Device& device, Kernels& kernels, DeviceTraits traits, KernelRecord& record)
      : device_(device), kernels_(kernels), traits_(traits), record_(record) {}

  DeviceTraits traits() const override { return traits_; }
  void run(const KernelCall& call) override;

 private:
  Device& device_;
  Kernels& kernels_;
  DeviceTraits traits_;
  KernelRecord& record_;
};

class WrongResult : public Error {
 public:
  using Error::Error;
};

/// It replaces each result by the recorded one, so that no error is carried into the next call.
class ComparingKernels final : public Kernels {
 public:
  ComparingKernels(Device& device, Kernels& kernels, DType precision, KernelRecord record)
      : device_(device), kernels_(kernels), precision_(precision), record_(std::move(record)) {}

  DeviceTraits traits() const override { return kernels_.traits(); }
  /// Throws a WrongResult that names the kernel.
  void run(const KernelCall& call) override;

 private:
  Device& device_;
  Kernels& kernels_;
  DType precision_;
  KernelRecord record_;
};

/// The relative error that rounding explains.
constexpr double tolerance_of(DType precision) { return precision == DType::fp32 ? 1e-4 : 2e-2; }

}  // namespace heddle
