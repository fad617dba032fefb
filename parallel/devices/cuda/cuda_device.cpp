#include "parallel/devices/cuda/cuda_device.hpp"

#include <nvtx3/nvToolsExt.h>

#include <thread>
#include <utility>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

cudaDeviceProp select_gpu(int ordinal) {
  check(cudaSetDevice(ordinal));
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal));
  return properties;
}

int64_t pitch(const Tensor& tensor) { return tensor.stride * size_of(tensor.type); }
int64_t row_bytes(const Tensor& tensor) { return tensor.cols * size_of(tensor.type); }

}  // namespace

CudaDevice::CudaDevice(int ordinal, Liveness* liveness)
    : liveness_(liveness),
      properties_(select_gpu(ordinal)),
      stream_(make_stream(Priority::normal)),
      finished_(make_event(Timing::timed)),
      ring_(make_pinned(segments * segment_bytes)) {
  for (Event& event : vacated_) event = make_event();
}

Buffer CudaDevice::allocate(int64_t bytes, Purpose purpose) {
  void* memory = nullptr;
  // Of no bytes the address would be null, which stands for a tensor that is left out.
  bytes = std::max<int64_t>(bytes, 1);
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    (void)cudaGetLastError();
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    throw Error("out of GPU memory: {:.2f} GB are needed for {}, and {:.2f} of {:.2f} GB are free on {}; {}",
                gigabytes(bytes), purpose.what, gigabytes(free), gigabytes(total), name(), purpose.remedy);
  }
  check(status);
  peak_bytes_ = std::max(peak_bytes_, held_bytes_ += bytes);
  Buffer buffer(static_cast<std::byte*>(memory), [this, bytes](std::byte* start) {
    held_bytes_ -= bytes;
    Release<cudaFree>()(start);
  });
  check(cudaMemsetAsync(memory, 0, bytes, stream()));
  return buffer;
}

/// The copy to or from the result must be started before the next call.
std::span<std::byte> CudaDevice::take_from_ring(size_t most_bytes) {
  const size_t bytes = std::min(most_bytes, segment_bytes);
  if (segment_used_ + bytes > segment_bytes) {
    check(cudaEventRecord(vacated_[segment_].get(), stream()));
    segment_ = (segment_ + 1) % segments;
    segment_used_ = 0;
    wait_for(vacated_[segment_]);
  }
  const std::span room(ring_.get() + segment_ * segment_bytes + segment_used_, bytes);
  segment_used_ += round_up(static_cast<int64_t>(bytes), alignment);
  return room;
}

void CudaDevice::upload(std::span<const std::byte> from, std::byte* to) {
  for (size_t done = 0; done < from.size();) {
    const std::span<std::byte> room = take_from_ring(from.size() - done);
    std::ranges::copy(from.subspan(done, room.size()), room.begin());
    check(cudaMemcpyAsync(to + done, room.data(), room.size(), cudaMemcpyHostToDevice, stream()));
    done += room.size();
  }
}

/// A copy straight to unpinned memory would block inside the driver, where no health check runs.
void CudaDevice::download(const std::byte* from, std::span<std::byte> to) {
  for (size_t done = 0; done < to.size();) {
    const std::span<std::byte> room = take_from_ring(to.size() - done);
    check(cudaMemcpyAsync(room.data(), from + done, room.size(), cudaMemcpyDeviceToHost, stream()));
    finish();
    std::ranges::copy(room, to.data() + done);
    done += room.size();
  }
}

void CudaDevice::copy(Tensor from, Tensor to) {
  if (to.size() == 0) return;
  check(from.dense() && to.dense()
            ? cudaMemcpyAsync(to.data, from.data, to.bytes(), cudaMemcpyDeviceToDevice, stream())
            : cudaMemcpy2DAsync(to.data, pitch(to), from.data, pitch(from), row_bytes(to), to.rows,
                                cudaMemcpyDeviceToDevice, stream()));
}

void CudaDevice::zero(Tensor tensor) {
  if (tensor.size() == 0) return;
  check(tensor.dense()
            ? cudaMemsetAsync(tensor.data, 0, tensor.bytes(), stream())
            : cudaMemset2DAsync(tensor.data, pitch(tensor), 0, row_bytes(tensor), tensor.rows, stream()));
}

void CudaDevice::mark() {
  if (marks_used_ == marks_.size()) {
    std::generate_n(std::back_inserter(marks_), marks_at_once, [] { return make_event(Timing::timed); });
  }
  check(cudaEventRecord(marks_[marks_used_++].get(), stream()));
}

/// The GPU's clock is set against the host's at the end of each wait.
std::vector<double> CudaDevice::take_marks() {
  std::vector<double> times;
  for (const Event& event : std::span(marks_).first(std::exchange(marks_used_, 0))) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, event.get(), finished_.get()));
    times.push_back(finished_at_ - milliseconds * 1e-3);
  }
  return times;
}

void CudaDevice::begin_phase(const char* name) { nvtxRangePushA(name); }
void CudaDevice::end_phase() { nvtxRangePop(); }

void CudaDevice::finish() {
  check(cudaEventRecord(finished_.get(), stream()));
  wait_for(finished_);
  finished_at_ = host_seconds();
}

/// An event that was never recorded counts as reached.
void CudaDevice::wait_for(const Event& event) const {
  const Liveness::Wait waiting(liveness_, WaitKind::gpu, "its GPU");
  cudaError_t status{};
  do {
    status = cudaEventQuery(event.get());
    // Also after success, since a link that fails may let its kernel end with the work undone.
    for (const HealthCheck* health_check : health_checks_) health_check->check_health();
    if (status == cudaErrorNotReady) std::this_thread::yield();
  } while (status == cudaErrorNotReady);
  check(status);
}

}  // namespace heddle
