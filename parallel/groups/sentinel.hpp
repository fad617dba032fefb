/// A last resort against calls that never return: a thread that ends the process.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>

namespace heddle {

class Sentinel {
 public:
  using Patience = std::chrono::seconds;

  /// Asks `trouble` now and then, from its own thread. If the sentinel still lives `patience` after the first
  /// answer that is not empty, it prints that answer and exits with status 1.
  Sentinel(Patience patience, std::function<std::string()> trouble);

  /// A deadline: the trouble is there from the start.
  Sentinel(Patience patience, const std::string& trouble)
      : Sentinel(patience, [trouble] { return trouble; }) {}

 private:
  std::jthread thread_;
};

}  // namespace heddle
