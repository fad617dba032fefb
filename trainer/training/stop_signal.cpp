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
}

bool stop_signalled() { return signalled; }

}  // namespace heddle
