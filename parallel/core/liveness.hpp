/// What a rank's main thread is doing, and whether it makes progress, for the watchdog's thread to read.
#pragma once

#include <array>
#include <atomic>
#include <ctime>
#include <mutex>
#include <string>

namespace heddle {

/// What a rank waits for. With `nothing` it is at work.
enum class WaitKind { nothing, ranks, gpu, user };

class Liveness {
 public:
  /// Plain bytes, so that it can be sent.
  struct Report {
    WaitKind awaits = WaitKind::nothing;
    double stalled = 0;  ///< seconds since the rank last made progress
    std::array<char, 32> awaited{};
    std::array<char, 48> task{};
  };

  /// Lives as long as the main thread waits. `what` is a literal. With a null `liveness` it does nothing.
  class [[nodiscard]] Wait {
   public:
    Wait(Liveness* liveness, WaitKind awaits, const char* what);
    ~Wait();
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;

   private:
    Liveness* liveness_;
  };

  /// The thread that makes it is the main one.
  Liveness();

  void set_task(std::string task);

  /// A GPU's driver spins while it waits, so from now on processor time is no sign of progress.
  void expect_gpu() { on_gpu_ = true; }

  /// For one thread, which gives the time since its last call. A rank makes progress if it ends a wait, if it
  /// uses the processor outside one, and while it waits for the user.
  Report sample(double seconds);

 private:
  clockid_t processor_clock_{};
  std::atomic<bool> on_gpu_ = false;
  std::atomic<WaitKind> awaits_ = WaitKind::nothing;
  std::atomic<const char*> awaited_ = "";
  std::atomic<int64_t> waits_ended_ = 0;
  std::mutex task_mutex_;
  std::string task_ = "start-up";

  // As `sample` last found them.
  int64_t waits_seen_ = 0;
  int64_t nanoseconds_seen_ = 0;
  double stalled_ = 0;
};

}  // namespace heddle
