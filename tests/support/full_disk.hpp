/// A disk that fills up, for this process and for those that it starts.
#pragma once

#include <sys/resource.h>

#include <csignal>

namespace heddle {

/// While it lives, a write past `bytes` in any file fails with this cause.
class FullDisk {
 public:
  static constexpr const char* cause = "File too large";

  explicit FullDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }

  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    (void)std::signal(SIGXFSZ, handler_);
  }

  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace heddle
