/// Times work on the devices of several ranks at once.
#pragma once

#include "parallel/devices/arena.hpp"
#include "parallel/groups/agreement.hpp"

namespace heddle {

constexpr Purpose for_probing{"measuring the machine", "free some of its memory"};

class Stopwatch {
 public:
  Stopwatch(Communicator ranks, Device& device)
      : everyone_(std::move(ranks)),
        device_(device),
        memory_(device, alignment, for_probing),
        word_(memory_.tensor(1, 1, DType::fp32)) {}

  /// The slowest rank's time, in the median of as many trials as fit into `budget`. A warm-up trial is not
  /// counted.
  double seconds(double budget, const std::function<void()>& work) const {
    std::vector<double> trials;
    for (double spent = trial(work); trials.empty() || spent < budget;)
      spent += trials.emplace_back(trial(work));
    std::ranges::sort(trials);
    return trials[(trials.size() - 1) / 2];
  }

 private:
  double trial(const std::function<void()>& work) const {
    everyone_.barrier();
    const double began = host_seconds();
    work();
    read(device_, word_);
    return max_over(everyone_, host_seconds() - began);
  }

  Communicator everyone_;
  Device& device_;
  Arena memory_;
  Tensor word_;
};

}  // namespace heddle
