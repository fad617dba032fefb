/// All the ranks of the job: starting MPI, and failing together.
#pragma once

#include "parallel/core/messages.hpp"
#include "parallel/groups/communicator.hpp"

namespace heddle {

/// An error that every rank throws at the same point, so that one can report it and all can end in order.
class SharedError : public Error {
 public:
  SharedError(const std::string& text, bool bad_input) : Error("{}", text), bad_input_(bad_input) {}
  bool bad_input() const { return bad_input_; }

 private:
  bool bad_input_;
};

class World {
 public:
  /// Starts MPI only under a launcher, so that one process needs none.
  World();
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  const Communicator& everyone() const { return everyone_; }
  const Communicator& host() const { return host_; }
  int size() const { return everyone_.size(); }

  /// Whether this is the rank that speaks to the user and writes the run's own files.
  bool leads() const { return everyone_.rank() == 0; }

  /// Whether standard error ends up on a terminal, be it through mpirun.
  bool on_terminal() const;

  /// Runs `work`, which must not communicate, and waits for all. If it threw on any rank, all throw
  /// SharedError.
  void together(const std::function<void()>& work) const;

  /// As `together`, with work for the leader alone.
  void on_leader(const std::function<void()>& work) const;

  /// The same, and all get its result.
  std::string from_leader(const std::function<std::string()>& work) const;

 private:
  bool launched_;
  Communicator everyone_;
  Communicator host_;
};

}  // namespace heddle
