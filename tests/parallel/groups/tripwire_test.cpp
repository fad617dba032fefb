#include "parallel/groups/tripwire.hpp"

#include "tests/parallel/groups/job.hpp"

namespace heddle {
namespace {

/// Whether it trips in a good many looks.
bool trips_soon(Tripwire& wire, int port) {
  for (int look = 0; look < 20; ++look, std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (wire.has_tripped("127.0.0.1", port)) return true;
  }
  return false;
}

TEST(Tripwire, TripsOnceTheOtherEndIsGoneAndNotIfItWasNeverReached) {
  std::optional<Tripwire> other(std::in_place);
  const int port = other->port();
  Tripwire wire;
  Tripwire late;
  EXPECT_FALSE(trips_soon(wire, port));
  other.reset();
  EXPECT_TRUE(eventually([&] { return trips_soon(wire, port); }));
  EXPECT_FALSE(trips_soon(late, port));
}

}  // namespace
}  // namespace heddle
