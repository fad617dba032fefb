/// The types of errors, and notes and warnings on standard error.
#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <stdexcept>
#include <utility>

namespace heddle {

/// The work could not be done: exit status 1. The text says what was wrong, where, and what to do.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// Bad usage or input, which trying again cannot mend: exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

template <class... Args>
void note(fmt::format_string<Args...> text, Args&&... args) {
  // A log that cannot be written must not end a run, so the result is ignored.
  (void)std::fputs((fmt::format(text, std::forward<Args>(args)...) + '\n').c_str(), stderr);
}

template <class... Args>
void warn(fmt::format_string<Args...> text, Args&&... args) {
  note("warning: {}", fmt::format(text, std::forward<Args>(args)...));
}

}  // namespace heddle
