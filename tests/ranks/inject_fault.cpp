/// A job in which one thing goes wrong that the program cannot be made to do on cue.
/// Usage: inject_fault WHAT RANK FILE. A fatal end's message is added to FILE, which may be a pipe that
/// nobody reads.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/mpi_group.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {
namespace {

using namespace std::chrono_literals;

constexpr double timeout = 1;
/// Beyond the limit for work that is stuck.
constexpr auto very_long = 13s;

void inject(const std::string& what, const World& world) {
  if (what == "block") pause();
  if (what == "freeze") (void)raise(SIGSTOP);
  if (what == "sleep") std::this_thread::sleep_for(3s);
  if (what == "compute") {
    const auto end = std::chrono::steady_clock::now() + very_long;
    while (std::chrono::steady_clock::now() < end) std::this_thread::yield();
  }
  if (what == "exhaust") throw std::bad_alloc();
  world.set_task("the test's end");
}

/// The others' terms arrive once the victim's group is gone, and before it reports its error.
void abandon_a_sum(const World& world, bool is_victim) try {
  MpiGroup group(world.everyone().split(0));
  const Buffer values = CpuDevice().allocate(3 * sizeof(float), {"the test's values", ""});
  if (!is_victim) std::this_thread::sleep_for(300ms);
  const Pending sum = group.all_reduce({values.get(), DType::fp32, 3, 1});
  if (is_victim) throw Error("the disk is full");
} catch (const Error&) {
  std::this_thread::sleep_for(1s);
  throw;
}

void run(const std::string& what, const std::string& victim, const std::string& file) {
  const bool is_victim = victim == "all" || victim == std::to_string(find_launch().value().rank);
  if (what == "freeze-first" && is_victim) (void)raise(SIGSTOP);
  const World world(what == "freeze-first" ? 3 : World::default_timeout);
  world.on_fatal_end(
      [file](const std::string& message) { std::ofstream(file, std::ios::app) << message << '\n'; });
  world.set_task("the test");
  world.set_timeout(timeout);
  try {
    if (is_victim) inject(what, world);
    if (what == "abandon") abandon_a_sum(world, is_victim);
    if (what == "read") world.with_user([] { std::this_thread::sleep_for(very_long); });
    world.everyone().split(0).barrier();
    if (what == "freeze-last" && is_victim) (void)raise(SIGSTOP);
  } catch (const std::exception& error) {
    world.fail(cause_of(error), 1);
  }
}

}  // namespace
}  // namespace heddle

int main(int /*count*/, char** words) { heddle::run(words[1], words[2], words[3]); }
