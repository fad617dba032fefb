#include "parallel/devices/arena.hpp"

#include <limits>

#include "parallel/core/messages.hpp"

namespace heddle {

Arena::Arena() : capacity_(std::numeric_limits<int64_t>::max()) {}

Arena::Arena(Device& device, int64_t bytes, Purpose purpose)
    : buffer_(device.allocate(std::max(bytes, alignment), purpose)), capacity_(bytes) {}

Arena::Arena(Tensor borrowed) : buffer_(borrowed.data, [](std::byte*) {}), capacity_(borrowed.bytes()) {}

std::byte* Arena::take(int64_t bytes) {
  const int64_t start = used_;
  used_ += round_up(bytes, alignment);
  if (used_ > capacity_) {
    throw Error("internal error: an arena of {} bytes was asked for {}", capacity_, used_);
  }
  peak_ = std::max(peak_, used_);
  // A made-up address is not null, which would stand for a tensor that is left out.
  return buffer_ ? buffer_.get() + start
                 : reinterpret_cast<std::byte*>(alignment + start);  // NOLINT(performance-no-int-to-ptr)
}

Arena fitted_arena(Device& device, Purpose purpose, const std::function<void(Arena&)>& lay_out) {
  Arena measure;
  lay_out(measure);
  Arena arena(device, measure.peak(), purpose);
  lay_out(arena);
  return arena;
}

}  // namespace heddle
