/// The host's own memory, as a device.
#pragma once

#include <utility>

#include "parallel/devices/device.hpp"

namespace heddle {

class CpuDevice final : public Device {
 public:
  /// For a process that trains one model after another.
  static void forget_peak();

  std::string name() const override { return "the CPU"; }
  Buffer allocate(int64_t bytes, Purpose purpose) override;
  void upload(std::span<const std::byte> from, std::byte* to) override;
  void download(const std::byte* from, std::span<std::byte> to) override;
  void copy(Tensor from, Tensor to) override;
  void zero(Tensor tensor) override;
  int64_t capacity() const override;
  int64_t peak_bytes() const override;
  void mark() override { marks_.push_back(host_seconds()); }
  std::vector<double> take_marks() override { return std::exchange(marks_, {}); }

 private:
  std::vector<double> marks_;
};

}  // namespace heddle
