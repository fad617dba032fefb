/// The host's own memory, as a device.
#pragma once

#include "parallel/devices/device.hpp"

namespace heddle {

class CpuDevice final : public Device {
 public:
  std::string name() const override { return "the CPU"; }
  Buffer allocate(int64_t bytes, Purpose purpose) override;
  void upload(std::span<const std::byte> from, std::byte* to) override;
  void download(const std::byte* from, std::span<std::byte> to) override;
  void copy(Tensor from, Tensor to) override;
  void zero(Tensor tensor) override;
};

}  // namespace heddle
