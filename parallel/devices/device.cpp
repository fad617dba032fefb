#include "parallel/devices/device.hpp"

#include <chrono>

namespace heddle {

double host_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void write(Device& device, std::span<const float> values, Tensor to) {
  with_element(to.type, [&]<class T>(T) {
    const std::vector<T> converted(values.begin(), values.end());
    device.upload(std::as_bytes(std::span(converted)), to.data);
  });
}

std::vector<float> read(Device& device, Tensor from) {
  return with_element(from.type, [&]<class T>(T) {
    const std::vector<T> values = read(device, std::span(from.row<T>(0), from.size()));
    return std::vector<float>(values.begin(), values.end());
  });
}

}  // namespace heddle
