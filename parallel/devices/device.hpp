/// The memory that tensors live in: the host's or a GPU's. Host code reaches it only through a Device.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parallel/core/tensor.hpp"

namespace heddle {

/// Every buffer, and every tensor from an arena, starts at a multiple of this many bytes.
constexpr int64_t alignment = 256;

using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// For the message when memory runs out.
struct Purpose {
  std::string_view what;
  std::string_view remedy;
};

template <class Count>
constexpr double gigabytes(Count bytes) {
  return static_cast<double>(bytes) * 1e-9;
}

/// Calls take effect in order, with the device's kernels. Only `download` waits for the device.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  /// Zeroed memory.
  virtual Buffer allocate(int64_t bytes, Purpose purpose) = 0;

  /// `from` may be reused as soon as this returns.
  virtual void upload(std::span<const std::byte> from, std::byte* to) = 0;
  virtual void download(const std::byte* from, std::span<std::byte> to) = 0;

  /// Between views of one shape and type that do not overlap.
  virtual void copy(Tensor from, Tensor to) = 0;
  virtual void zero(Tensor tensor) = 0;

  /// All the memory there is, which other ranks may share. It is the same on every start.
  virtual int64_t capacity() const = 0;
  /// The most that this rank has held.
  virtual int64_t peak_bytes() const = 0;

  /// Notes the time at which the device gets to this point of its work.
  virtual void mark() = 0;
  /// Those times since the last call, as `host_seconds` counts. A `download` must have followed the last.
  virtual std::vector<double> take_marks() = 0;

  /// For a profiler.
  virtual void begin_phase(const char* /*name*/) {}
  virtual void end_phase() {}
};

/// By a clock that never goes back.
double host_seconds();

/// Fills a dense tensor from the host, rounding if it is bf16.
void write(Device& device, std::span<const float> values, Tensor to);

/// Brings a dense tensor to the host.
std::vector<float> read(Device& device, Tensor from);

template <class T>
std::vector<std::remove_const_t<T>> read(Device& device, std::span<T> from) {
  std::vector<std::remove_const_t<T>> values(from.size());
  device.download(std::as_bytes(from).data(), std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace heddle
