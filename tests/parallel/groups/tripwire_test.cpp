#include "parallel/groups/tripwire.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <thread>

namespace heddle {
namespace {

using enum Tripwire::Fate;

/// What a good many looks find.
Tripwire::Fate fate_of(Tripwire& wire, int port) {
  for (int look = 0; look < 20; ++look, std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (const Tripwire::Fate fate = wire.look("127.0.0.1", port); fate != unknown) return fate;
  }
  return unknown;
}

TEST(Tripwire, TellsADeathFromAFarewellAndFromAnEndThatItNeverReached) {
  for (const Tripwire::Fate fate : {died, left}) {
    std::optional<Tripwire> other(std::in_place);
    const int port = other->port();
    Tripwire wire;
    Tripwire late;
    EXPECT_EQ(fate_of(wire, port), unknown);
    if (fate == left) other->say_farewell();
    other.reset();
    EXPECT_EQ(fate_of(wire, port), fate);
    EXPECT_EQ(fate_of(late, port), unknown);
  }
}

}  // namespace
}  // namespace heddle
