#include "tests/emulator/gpu/streams.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "tests/emulator/gpu/machine.hpp"
#include "tests/emulator/gpu/memory.hpp"

namespace heddle::emulator {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Timeline {
  std::deque<Stream> streams{Stream{.joins_default = true}};  ///< the first is the legacy default stream
  int64_t submitted = 0;
  Moment done;
  Moment awaited;  ///< all that the host has begun to wait for
  Moment queried;  ///< all that it has asked about
  Clock::time_point last_call;
};

// Never destroyed, since a thread may still be looking at it when the process exits.
Timeline& timeline = *new Timeline;

/// Finishes one task from before `moment`, if any can be finished.
bool finish_a_task(const Moment& moment) {
  std::vector<Stream*> ready;
  for (Stream& stream : timeline.streams) {
    if (timeline.done.tasks_of(&stream) < moment.tasks_of(&stream) &&
        timeline.done.includes(stream.tasks.front().after)) {
      ready.push_back(&stream);
    }
  }
  std::ranges::sort(ready, std::greater(), [](Stream* stream) { return stream->tasks.front().serial; });
  for (Stream* stream : ready) {
    if (!stream->tasks.front().work()) continue;
    stream->tasks.pop_front();
    timeline.done.add_task(stream);
    return true;
  }
  return false;
}

bool run_until(const Moment& moment, Clock::time_point deadline, std::unique_lock<std::mutex>& lock) {
  while (!timeline.done.includes(moment) && Clock::now() < deadline) {
    {
      const DeviceAccess access;
      while (finish_a_task(moment)) {
      }
    }
    if (timeline.done.includes(moment)) break;
    lock.unlock();
    std::this_thread::sleep_for(100us);
    lock.lock();
  }
  return timeline.done.includes(moment);
}

/// A wait counts unless an earlier one covered it, whether or not the work happens to have run.
bool await(const Moment& moment, Clock::time_point deadline, std::unique_lock<std::mutex>& lock) {
  if (!timeline.awaited.includes(moment)) ++count("waits");
  timeline.awaited.include(moment);
  const bool reached = run_until(moment, deadline, lock);
  timeline.last_call = Clock::now();
  return reached;
}

}  // namespace

void Moment::include(const Moment& other) {
  for (const auto& [stream, tasks] : other.tasks_) tasks_[stream] = std::max(tasks_[stream], tasks);
}

bool Moment::includes(const Moment& other) const {
  return std::ranges::all_of(other.tasks_, [&](const auto& of) { return tasks_of(of.first) >= of.second; });
}

int64_t Moment::tasks_of(Stream* stream) const {
  const auto found = tasks_.find(stream);
  return found == tasks_.end() ? 0 : found->second;
}

Stream* make_stream(bool joins_default) { return &timeline.streams.emplace_back(Stream{joins_default}); }

Stream& stream_of(Stream* handle) {
  Stream& legacy = timeline.streams.front();
  if (handle == nullptr) {
    for (const Stream& other : timeline.streams) {
      if (other.joins_default) legacy.end.include(other.end);
    }
    return legacy;
  }
  if (handle->destroyed) fault("a stream was used after it was destroyed");
  if (handle->joins_default) handle->end.include(legacy.end);
  return *handle;
}

void submit(Stream& stream, Work work) {
  stream.tasks.push_back({++timeline.submitted, stream.end, std::move(work)});
  stream.end.add_task(&stream);
  timeline.last_call = Clock::now();
}

void queue(Stream& stream, std::function<void()> work) {
  submit(stream, [task = std::move(work)] {
    task();
    return true;
  });
}

Moment everything() {
  Moment all;
  for (const Stream& stream : timeline.streams) all.include(stream.end);
  return all;
}

void wait_for(const Moment& moment, std::unique_lock<std::mutex>& lock) {
  await(Moment(moment), Clock::time_point::max(), lock);
}

bool has_reached(const Moment& moment, std::unique_lock<std::mutex>& lock) {
  if (timeline.awaited.includes(moment) || timeline.queried.includes(moment)) {
    return await(Moment(moment), Clock::now() + 20ms, lock);
  }
  timeline.queried.include(moment);
  return false;
}

void run_neglected_work() {
  constexpr auto patience = 200ms;
  static std::once_flag started;
  std::call_once(started, [&] {
    std::thread([patience] {
      for (;; std::this_thread::sleep_for(patience / 4)) {
        std::unique_lock lock = enter();
        if (Clock::now() > timeline.last_call + patience) {
          run_until(everything(), Clock::now() + patience, lock);
        }
      }
    }).detach();
  });
}

}  // namespace heddle::emulator
