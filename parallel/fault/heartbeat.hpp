/// The few small messages by which ranks show that they live. They have an MPI communicator of their own, and
/// no call here waits for another rank unless it says so.
#pragma once

#include <mpi.h>

#include <optional>
#include <vector>

#include "parallel/groups/progress_thread.hpp"

namespace heddle {

class Heartbeat {
 public:
  /// That a rank lives, and what it is doing if it has told us.
  struct News {
    int rank;
    std::optional<Liveness::Sign> sign;
  };

  /// All ranks call it together. This one will send its signs to the `wardens`.
  Heartbeat(ProgressThread& progress_thread, const std::vector<int>& monitors);
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  /// Sends the sign, if there is one, to each warden that has taken the last. Returns the signs that have
  /// come and the wardens that have taken ours, or nothing if another thread does not come out of MPI.
  std::optional<std::vector<News>> tend(const std::optional<Liveness::Sign>& sign);

  /// Returns at once on the first rank of the job that calls it, if rank 0 lives. Others wait out `patience`.
  void claim_the_last_word(std::chrono::seconds patience);

  void abort(int status);

  /// Waits for all ranks, asleep, since one may have hours of work left that needs the cores.
  void meet();

  /// Waits for all ranks, and leaves no message under way. Nothing may be sent after it.
  void close();

 private:
  struct Outbox {
    int monitor;
    Liveness::Sign sign;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void open_inbox();
  std::vector<News> collect();

  ProgressThread& progress_thread_;
  MPI_Comm handle_ = MPI_COMM_NULL;
  std::vector<Outbox> outboxes_;
  Liveness::Sign inbox_;
  MPI_Request receiving_ = MPI_REQUEST_NULL;
  MPI_Request last_word_ = MPI_REQUEST_NULL;
};

}  // namespace heddle
