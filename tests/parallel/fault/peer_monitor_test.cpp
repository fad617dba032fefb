#include "parallel/fault/peer_monitor.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <thread>

namespace heddle {
namespace {

using enum PeerMonitor::Fate;

/// What a good many looks find.
PeerMonitor::Fate fate_of(PeerMonitor& wire, int port) {
  for (int look = 0; look < 20; ++look, std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (const PeerMonitor::Fate fate = wire.look("127.0.0.1", port); fate != unknown) return fate;
  }
  return unknown;
}

TEST(PeerMonitor, TellsADeathFromAFarewellAndFromAnEndThatItNeverReached) {
  for (const PeerMonitor::Fate fate : {died, left}) {
    std::optional<PeerMonitor> other(std::in_place);
    const int port = other->port();
    PeerMonitor wire;
    PeerMonitor late;
    EXPECT_EQ(fate_of(wire, port), unknown);
    if (fate == left) other->say_farewell();
    other.reset();
    EXPECT_EQ(fate_of(wire, port), fate);
    EXPECT_EQ(fate_of(late, port), unknown);
  }
}

}  // namespace
}  // namespace heddle
