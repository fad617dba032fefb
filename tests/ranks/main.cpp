#include "parallel/core/threads.hpp"
#include "tests/ranks/world.hpp"

const heddle::World& heddle::world() {
  static const World started;
  return started;
}

int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  heddle::world();
  heddle::start_threads(1);
  return RUN_ALL_TESTS();
}
