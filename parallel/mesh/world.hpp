/// All the ranks of the job: starting MPI, and failing together.
#pragma once

#include <optional>

#include "parallel/core/launcher.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/fault/job_abort.hpp"
#include "parallel/groups/agreement.hpp"

namespace heddle {

/// An error that every rank throws at the same point, so that one can report it and all can end in order.
class SharedError : public Error {
 public:
  SharedError(const std::string& text, bool bad_input) : Error("{}", text), bad_input_(bad_input) {}
  bool bad_input() const { return bad_input_; }

 private:
  bool bad_input_;
};

/// Its text, in words that a user knows.
std::string cause_of(const std::exception& error);

class Liveness;
class TimeoutGuard;
class Watchdog;

class World {
 public:
  /// Seconds for which a rank may not answer, until `set_timeout`.
  static constexpr double default_timeout = 300;

  /// Starts MPI only under a launcher, so that one process needs none. That may take `seconds_to_start`.
  /// Refuses a launcher under which the ranks would not find each other.
  explicit World(double seconds_to_start = 2 * default_timeout, std::optional<Launch> launch = find_launch());
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  const Communicator& everyone() const { return everyone_; }
  const Communicator& host() const { return host_; }
  int size() const { return everyone_.size(); }

  /// Whether this is the rank that prints messages and writes the run's own files.
  bool leads() const { return everyone_.rank() == 0; }

  /// Whether standard error ends up on a terminal, be it through mpirun.
  bool on_terminal() const;

  /// Runs `work`, and waits for all. If any rank threw, all throw SharedError. So `work` must not communicate
  /// once one rank alone may have thrown.
  void together(const std::function<void()>& work) const;

  /// The same for work that has a result. Each rank gets its own.
  template <class Work, class Result = std::invoke_result_t<Work>>
  std::enable_if_t<!std::is_void_v<Result>, Result> together(const Work& work) const {
    std::optional<Result> result;
    together([&] { result.emplace(work()); });
    return std::move(result).value();
  }

  /// As `together`, with work for the leader alone.
  void on_leader(const std::function<void()>& work) const;

  /// The same, and all get its result.
  std::string from_leader(const std::function<std::string()>& work) const;

  /// As `on_leader`, for work that may wait for a pipe or a terminal for as long as the user likes.
  void with_user(const std::function<void()>& work) const;

  /// From now on the job ends if a rank does not answer for so long, or if none makes progress for ten times
  /// as long. With 0 it never does. All ranks call it together, and the leader's value counts.
  void set_timeout(double seconds) const;

  /// Names what this rank does from now on, such as "step 7", for the message if the job hangs.
  void set_task(std::string task) const;

  /// The rank that reports a fatal end first hands the message to `listener`, which has two seconds. That is
  /// on another thread and perhaps after the caller has returned, so the listener must own what it uses. A
  /// SharedError is no fatal end.
  void on_fatal_end(JobAbort::Listener listener) const;

  /// Ends the job for an error that only this rank knows of. Returns only if there is no other rank.
  void fail(const std::string& cause, int status) const noexcept;

  /// For devices and groups, whose own waits the watchdog must see and whose own hangs must end the job.
  Liveness& liveness() const;
  JobAbort& job_abort() const { return *job_abort_; }

 private:
  void start_peer_monitor(std::span<const std::string> hosts);

  std::optional<int> launched_rank_;
  std::shared_ptr<ProgressThread> progress_;
  std::unique_ptr<JobAbort> job_abort_;
  Communicator everyone_;
  Communicator host_;
  std::unique_ptr<Heartbeat> heartbeat_;
  std::unique_ptr<Watchdog> watchdog_;
  std::unique_ptr<TimeoutGuard> peer_monitor_;
};

}  // namespace heddle
