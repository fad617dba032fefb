#include "trainer/run/stop_signal.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <initializer_list>
#include <string_view>
#include <tuple>

#include "parallel/core/launcher.hpp"

namespace heddle {

namespace {

enum class Interrupt { none, arriving, answered };

std::atomic<bool> signalled = false;
std::atomic<bool> prints = false;
std::atomic<Interrupt> interrupt = Interrupt::none;

/// `timeout` signals a process and then its group, so two SIGINTs within moments count as one.
void on_interrupt(int number) {
  constexpr int moment_ms = 20;
  constexpr std::string_view answer =
      "\nstopping after this step, to save; Ctrl-C again quits at once, without saving\n";
  const int saved_errno = errno;
  signalled = true;
  if (Interrupt before = Interrupt::none; interrupt.compare_exchange_strong(before, Interrupt::arriving)) {
    poll(nullptr, 0, moment_ms);
    interrupt = Interrupt::answered;
    if (prints) std::ignore = ::write(STDERR_FILENO, answer.data(), answer.size());
  } else if (before == Interrupt::answered) {
    (void)std::signal(number, SIG_DFL);
    (void)std::raise(number);
  }
  errno = saved_errno;
}

}  // namespace

void catch_stop_signals() {
  prints = find_launch().value_or(Launch()).rank == 0;
  struct sigaction action {};
  // Under nohup the run is meant to outlive its terminal.
  sigaction(SIGHUP, nullptr, &action);
  const bool ignores_hangups = action.sa_handler == SIG_IGN;
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART | SA_NODEFER;
  for (const int number : {SIGTERM, SIGUSR1}) sigaction(number, &action, nullptr);
  if (!ignores_hangups) sigaction(SIGHUP, &action, nullptr);
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
  // Ctrl-C also ends a `tee` that reads the log, and the run must live on to save.
  (void)std::signal(SIGPIPE, SIG_IGN);
}

bool stop_signalled() { return signalled; }

}  // namespace heddle
