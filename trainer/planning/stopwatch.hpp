/// Times work on the devices of several ranks at once.
#pragma once

#include "parallel/devices/arena.hpp"
#include "parallel/groups/communicator.hpp"

namespace heddle {

constexpr Purpose for_probing{"measuring the machine", "free some of its memory"};

inline double largest(const Communicator& ranks, double own) {
  return std::ranges::max(ranks.all_gather(std::array{own}));
}

class Stopwatch {
 public:
  Stopwatch(Communicator ranks, Device& device)
      : everyone_(std::move(ranks)),
        device_(device),
        memory_(device, alignment, for_probing),
        word_(memory_.tensor(1, 1, DType::fp32)) {}

  /// The slowest rank's time, in the median of as many turns as fit into `budget`. A first turn, which warms
  /// up, is not counted.
  double seconds(double budget, const std::function<void()>& work) const {
    std::vector<double> turns;
    for (double spent = turn(work); turns.empty() || spent < budget;) spent += turns.emplace_back(turn(work));
    std::ranges::sort(turns);
    return turns[(turns.size() - 1) / 2];
  }

 private:
  double turn(const std::function<void()>& work) const {
    everyone_.barrier();
    const double began = host_seconds();
    work();
    read(device_, word_);
    return largest(everyone_, host_seconds() - began);
  }

  Communicator everyone_;
  Device& device_;
  Arena memory_;
  Tensor word_;
};

}  // namespace heddle
