/// A timeline of all ranks in Chrome's Trace Event format, which Perfetto opens.
#pragma once

#include "io/storage/files.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/mesh/layout.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

struct TraceSettings {
  fs::path file;         ///< none for no trace
  int64_t steps = 20;    ///< the first of this job
  bool kernels = false;  ///< whether it shows each kernel call
};

/// All ranks make each call together.
class Trace {
 public:
  static constexpr std::string_view opening = "{\"traceEvents\":[\n";  ///< of every such file

  /// Starts recording. Refuses a file that cannot be written.
  Trace(const World& world, Layout layout, Timeline& timeline, const TraceSettings& settings);

  /// Ends it. The host must have waited for the device.
  void write();

 private:
  std::string own_events();

  const World& world_;
  Layout layout_;
  Timeline& timeline_;
  fs::path file_;
  double began_;  ///< at the same moment on all ranks, whatever their clocks say
};

}  // namespace heddle
