#include "parallel/fault/peer_monitor.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <thread>

namespace heddle {
namespace {

using enum PeerMonitor::PeerState;

/// What a good many checks find.
PeerMonitor::PeerState state_of(PeerMonitor& monitor, int port) {
  for (int i = 0; i < 20; ++i, std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (const auto state = monitor.check("127.0.0.1", port); state != unknown) return state;
  }
  return unknown;
}

TEST(PeerMonitor, TellsACrashFromAnOrderlyExitAndFromAPeerThatItNeverReached) {
  for (const PeerMonitor::PeerState state : {died, exited}) {
    std::optional<PeerMonitor> other(std::in_place);
    const int port = other->port();
    PeerMonitor monitor;
    PeerMonitor late;
    EXPECT_EQ(state_of(monitor, port), unknown);
    if (state == exited) other->signal_orderly_exit();
    other.reset();
    EXPECT_EQ(state_of(monitor, port), state);
    EXPECT_EQ(state_of(late, port), unknown);
  }
}

}  // namespace
}  // namespace heddle
