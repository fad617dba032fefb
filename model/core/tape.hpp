/// What each forward saves for its backward. There is no autograd: the backwards are written by hand.
#pragma once

#include <any>
#include <vector>

namespace heddle {

/// Backwards run in the reverse order of their forwards, so each restores what was saved last.
class Tape {
 public:
  /// It saves nothing unless a backward will follow.
  explicit Tape(bool records) : records_(records) {}

  template <class Saved>
  void save(const Saved& saved) {
    if (records_) saved_.emplace_back(saved);
  }

  template <class Saved>
  Saved restore() {
    auto saved = std::any_cast<Saved>(saved_.back());
    saved_.pop_back();
    return saved;
  }

 private:
  bool records_;
  std::vector<std::any> saved_;
};

}  // namespace heddle
