/// One command's flags: parsing, --help, and errors that name the nearest flag or the allowed range.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "launch/options/help.hpp"
#include "parallel/core/setting_values.hpp"

namespace heddle {

using Arguments = std::span<const std::string>;

/// Thrown by CommandLine::parse in answer to --help. main prints it and exits with 0.
struct HelpRequested {
  Help help;
};

class CommandLine {
 public:
  /// Gets a flag's text. An InputError from it is reported with the flag's name in front.
  using Handler = std::function<void(const std::string&)>;

  enum class Times { optional, required, any, at_least_once };

  CommandLine(std::string usage, std::string about, std::string example)
      : help_{std::move(usage), std::move(about), std::move(example)} {}

  /// `--name PLACEHOLDER`.
  void option(const std::string& name, const std::string& placeholder, const std::string& help,
              Handler handler, Times times = Times::optional);
  /// `--name VALUE...`, as a shell's glob gives them. The handler gets each in turn.
  void list(const std::string& name, const std::string& placeholder, const std::string& help,
            Handler handler);
  /// `--name PLACEHOLDER`, or `--name` alone, for which the handler gets `implied`.
  void option_or_flag(const std::string& name, const std::string& placeholder, const std::string& implied,
                      const std::string& help, const Handler& handler);
  /// `--name`, with no value.
  void flag(const std::string& name, const std::string& help, bool& target);
  void flag(const std::string& name, const std::string& help, Handler handler);
  /// The arguments that follow no flag.
  void positional(const std::string& placeholder, Handler handler, Times times = Times::required);

  void parse(Arguments arguments) const;
  const Help& help() const { return help_; }

 private:
  enum class Takes { nothing, one_value, optional_value, several_values };

  /// What is done with one flag, or with the positional arguments.
  struct Binding {
    std::string key;    ///< as Boost reports it: empty for positional arguments
    std::string label;  ///< as the user knows it
    Takes takes;
    Handler handler;
    Times times;
  };

  void add(const Help::Option& option, Takes takes, Handler handler, Times times = Times::any);

  Help help_;
  std::vector<Binding> bindings_;
};

/// Handlers that store a flag's value. The target must outlive the parse.
template <class T>
CommandLine::Handler into(T& target) {
  return [&target](const std::string& text) { target = text; };
}

template <class T>
CommandLine::Handler into(std::vector<T>& targets) {
  return [&targets](const std::string& text) { targets.emplace_back(text); };
}

template <class T, class Values>
CommandLine::Handler into(T& target, Values values) {
  return [&target, values](const std::string& text) { target = values.parse(text); };
}

}  // namespace heddle
