/// One GPU, with one stream for all its kernels and copies.
#pragma once

#include <array>

#include "parallel/core/liveness.hpp"
#include "parallel/devices/cuda/handles.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

/// Something that can fail while the GPU works and so keep it waiting for ever, such as a link to a peer.
class HealthCheck {
 public:
  /// Throws if it has failed.
  virtual void check_health() const = 0;

 protected:
  ~HealthCheck() = default;
};

class CudaDevice final : public Device {
 public:
  /// Makes this GPU the calling thread's. All later calls must come from that thread. Its waits are
  /// recorded in `liveness`.
  explicit CudaDevice(int ordinal = 0, Liveness* liveness = nullptr);

  cudaStream_t stream() const { return stream_.get(); }
  const cudaDeviceProp& properties() const { return properties_; }

  std::string name() const override { return properties_.name; }
  Buffer allocate(int64_t bytes, Purpose purpose) override;
  void upload(std::span<const std::byte> from, std::byte* to) override;
  void download(const std::byte* from, std::span<std::byte> to) override;
  void copy(Tensor from, Tensor to) override;
  void zero(Tensor tensor) override;
  int64_t capacity() const override { return static_cast<int64_t>(properties_.totalGlobalMem); }
  /// Of its own buffers, without the driver's and NCCL's.
  int64_t peak_bytes() const override { return peak_bytes_; }
  void mark() override;
  std::vector<double> take_marks() override;
  void begin_phase(const char* name) override;
  void end_phase() override;

  /// Waits for all the work so far.
  void finish();

  /// Every wait for the GPU runs these checks.
  void add_health_check(const HealthCheck& health_check) { health_checks_.push_back(&health_check); }
  void remove_health_check(const HealthCheck& health_check) { std::erase(health_checks_, &health_check); }

 private:
  /// Copies go through a ring of pinned memory. The host waits for room only when it is a whole ring ahead
  /// of the GPU, and a step of 25,000 tokens uploads about one megabyte.
  static constexpr size_t segment_bytes = size_t{1} << 21;
  static constexpr size_t segments = 8;

  /// Events for marks are made so many at a time, which is enough for most steps.
  static constexpr size_t marks_at_once = 4096;

  std::span<std::byte> take_from_ring(size_t most_bytes);
  void wait_for(const Event& event) const;

  Liveness* liveness_;
  cudaDeviceProp properties_;
  Stream stream_;
  Event finished_;
  double finished_at_ = 0;
  std::vector<Event> marks_;
  size_t marks_used_ = 0;
  int64_t held_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  std::vector<const HealthCheck*> health_checks_;
  Pinned ring_;
  std::array<Event, segments> vacated_;  ///< recorded after a segment's last copy
  size_t segment_ = 0;
  size_t segment_used_ = 0;
};

}  // namespace heddle
