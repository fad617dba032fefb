/// Where a device's time goes: named phases for profilers and traces, and the sums of its waits.
#pragma once

#include <array>

#include "parallel/devices/device.hpp"

namespace heddle {

/// What a device does in a phase: it computes, waits for the ranks along an axis, or waits for a batch.
enum class Activity { compute, tensor, pipeline, data, input };

class Timeline {
 public:
  struct Label {
    const char* name;
    Activity activity = Activity::compute;
    int64_t number = -1;  ///< of a step, a micro-batch or a block
    std::array<int64_t, 3> sizes =
        {};  ///< of a GEMM: its result's rows and columns, and the length of its sums
  };

  struct Span {
    Label label;
    double begin;
    double end;
  };

  /// Seconds, by Activity. Computing is not measured, since it is all the rest.
  using Waits = std::array<double, static_cast<int>(Activity::input) + 1>;

  explicit Timeline(Device& device) : device_(device) {}

  /// From now on every phase is timed, and kept.
  void record(bool kernels = false) {
    recording_ = true;
    with_kernels_ = kernels;
  }
  /// Whether each kernel call should be a phase.
  bool records_kernels() const { return recording_ && with_kernels_; }

  /// The host must have waited for the device since the last phase began or ended. Taking the spans ends the
  /// recording, and taking the waits starts their sums again.
  std::vector<Span> take_spans();
  Waits take_waits();

 private:
  friend class Phase;

  /// A phase's beginning or, without a name, the end of the innermost one.
  void mark(Label label);
  void collect();

  Device& device_;
  bool recording_ = false;
  bool with_kernels_ = false;
  std::vector<Label> marked_;
  std::vector<Span> open_;
  std::vector<Span> spans_;
  Waits waits_{};
};

/// Covers the work that the device is given while this lives. Phases that are waits do not nest.
class [[nodiscard]] Phase {
 public:
  /// Without a timeline it does nothing.
  Phase(Timeline* timeline, Timeline::Label label);
  ~Phase() noexcept(false);
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;

 private:
  Timeline* timeline_;
  bool timed_;
};

}  // namespace heddle
