#include "trainer/training/stop_signal.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace heddle {

namespace {

std::atomic<bool> signalled = false;

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGUSR1}) sigaction(number, &action, nullptr);
  // Ctrl-C also ends a `tee` that reads the log, and the run must live on to save.
  (void)std::signal(SIGPIPE, SIG_IGN);
}

bool stop_signalled() { return signalled; }

}  // namespace heddle
