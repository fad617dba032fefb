/// Heartbeats, by which ranks show that they are alive. They have an MPI communicator of their own, and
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
  struct Message {
    int rank;
    std::optional<Liveness::Report> report;
  };

  /// All ranks call it together. This one will send its reports to the `monitors`.
  Heartbeat(ProgressThread& progress_thread, const std::vector<int>& monitors);
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  /// Sends the report, if there is one, to each monitor that has received the last. Returns the reports and
  /// acknowledgements that have come, or nothing if another thread does not come out of MPI.
  std::optional<std::vector<Message>> exchange(const std::optional<Liveness::Report>& report);

  /// Elects the rank that announces a failure: the first caller returns at once, if rank 0 is alive, and the
  /// others after the time-out.
  void elect_announcer(std::chrono::seconds timeout);

  void abort(int status);

  /// Waits for all ranks, asleep, since one may have hours of work left that needs the cores.
  void barrier();

  /// Waits for all ranks, and leaves no message under way. Nothing may be sent after it.
  void close();

 private:
  struct Outbox {
    int monitor;
    Liveness::Report report;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  bool has_received(MPI_Status& status);
  std::vector<Message> collect();

  ProgressThread& progress_thread_;
  MPI_Comm handle_ = MPI_COMM_NULL;
  std::vector<Outbox> outboxes_;
  Liveness::Report received_;
  MPI_Request receiving_ = MPI_REQUEST_NULL;
  MPI_Request claim_ = MPI_REQUEST_NULL;
};

}  // namespace heddle
