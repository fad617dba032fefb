/// Runs the built program as a user would, alone or under mpirun.
#pragma once

#include <sys/types.h>

#include <ostream>
#include <string>
#include <vector>

#include "tests/support/scratch.hpp"

namespace heddle {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);

struct Outcome {
  int status;  ///< the exit status, or 128 + the signal that ended the process
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A command that is running. It is killed if nobody waits for it.
class Process {
 public:
  explicit Process(const Words& command, const std::string& input = "");
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void signal(int number) const;
  Outcome wait();

 private:
  Scratch streams_;
  pid_t id_ = 0;
};

/// The words that start `ranks` processes of whatever follows them; none for one.
Words launcher(int ranks);

/// What srun --mpi takes for the program's MPI.
std::string usual_pmi();

/// In a shell that any launcher has started: its rank.
inline const std::string rank_variable = "${PMIX_RANK:-$PMI_RANK}";

/// The words that start heddle, or the program that the variable HEDDLE names.
Words program(int ranks = 1);

/// The words that start whatever follows them with a system call that fails on each file whose path holds
/// `text`. tests/launch/failing_calls.cpp lists the calls.
Words with_failing(const std::string& call, int error, const std::string& text);

/// The same with a log of the opens and reads in a folder, as tests/launch/counted_calls.cpp writes it.
Words with_counted_calls(const std::string& folder, const std::string& log);

Outcome run(const Words& command, const std::string& input = "");

inline Outcome run_heddle(const Words& arguments) { return run(program() + arguments); }

/// Runs heddle and returns its standard output. Throws unless it succeeds.
std::string output_of(const Words& arguments, const std::string& input = "", int ranks = 1);

/// Up to the first word that is none.
std::vector<double> numbers_in(const std::string& text);

/// Matches the Outcome of a job whose rank has died of a signal. Open MPI's mpirun names the rank, and
/// MPICH's its process.
testing::Matcher<Outcome> LosesRank(int rank, int signal);

/// Matches an Outcome with this status whose standard error holds every one of `parts`.
template <class... Parts>
auto Exits(int status, const Parts&... parts) {
  return testing::AllOf(testing::Field("status", &Outcome::status, status),
                        testing::Field("err", &Outcome::err, testing::HasSubstr(std::string(parts)))...);
}

}  // namespace heddle
