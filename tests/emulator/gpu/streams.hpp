/// Streams, whose work runs as late as CUDA allows and in the least helpful order.
///
/// Nothing runs until the host waits, and then only what it waits for. Of that, the newest task that is free
/// to start goes first. So two tasks that no stream or event orders run the wrong way round.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

struct CUstream_st;

namespace heddle::emulator {

using Stream = CUstream_st;

/// A point in the device's work: for each stream, how many of its tasks come before.
class Moment {
 public:
  void include(const Moment& other);
  bool includes(const Moment& other) const;
  int64_t tasks_of(Stream* stream) const;
  void add_task(Stream* stream) { ++tasks_[stream]; }

 private:
  std::map<Stream*, int64_t> tasks_;
};

/// Does what it can of a task, and says whether that was all. Only one that needs another process says no.
using Work = std::function<bool()>;

Stream* make_stream(bool joins_default);

/// The legacy default stream if `handle` is null. A stream that has been destroyed is a fault.
Stream& stream_of(Stream* handle);

void submit(Stream& stream, Work work);

/// For work that needs no other process.
void queue(Stream& stream, std::function<void()> work);

/// After all that has been submitted to any stream.
Moment everything();

/// Runs what comes before `moment`. It lets go of the lock while it waits for other processes.
void wait_for(const Moment& moment, std::unique_lock<std::mutex>& lock);

/// Says no the first time that it is asked about new work. To ask again is to wait, but only briefly.
bool has_reached(const Moment& moment, std::unique_lock<std::mutex>& lock);

/// From now on, work that the host has left alone for a while runs by itself, since another process may be
/// waiting for it.
void run_neglected_work();

}  // namespace heddle::emulator

struct CUstream_st {
  struct Task {
    int64_t serial;
    heddle::emulator::Moment after;
    heddle::emulator::Work work;
  };

  bool joins_default;  ///< whether it waits for the legacy default stream, and that for it
  bool destroyed = false;
  heddle::emulator::Moment end;  ///< what its next task will come after
  std::deque<Task> tasks;
};
