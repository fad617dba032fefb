/// The values that a setting may take. Each kind reads text, writes it back, and describes itself for --help.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "parallel/core/messages.hpp"

namespace heddle {

/// As equal, but for the case of ASCII letters.
bool same_name(std::string_view a, std::string_view b);

/// Returns what `work` does. An InputError from it gets `context`, such as a flag or a file, in front.
auto with_context(const std::string& context, const auto& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", context, error.what());
  }
}

/// Numbers from `least` to `most`, both included.
template <class T>
struct Between {
  T least;
  T most;

  T parse(const std::string& text) const {
    T value{};
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc{} || stop != end || !(value >= least && value <= most)) {
      throw InputError("'{}' is not a {} from {} to {}", text,
                       std::is_integral_v<T> ? "whole number" : "number", least, most);
    }
    return value;
  }

  std::string show(T value) const { return fmt::format("{}", value); }
  std::string placeholder() const { return std::is_integral_v<T> ? "N" : "X"; }
};

template <class T>
Between(T, T) -> Between<T>;

/// One of a few named values, in any letter case.
template <class T>
struct OneOf {
  std::vector<std::pair<std::string, T>> choices;

  const std::pair<std::string, T>& find(const std::string& text) const {
    for (const auto& choice : choices) {
      if (same_name(choice.first, text)) return choice;
    }
    throw InputError("'{}' is not one of {}", text, placeholder());
  }

  T parse(const std::string& text) const { return find(text).second; }

  std::string show(T value) const {
    return std::ranges::find(choices, value, &std::pair<std::string, T>::second)->first;
  }

  std::string placeholder() const {
    std::string names;
    for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
    return names;
  }
};

/// A number, or a name that stands for one of the numbers.
template <class T>
struct NumberOr {
  Between<T> numbers;
  OneOf<T> names;

  T parse(const std::string& text) const {
    for (const auto& [name, value] : names.choices) {
      if (same_name(name, text)) return value;
    }
    return numbers.parse(text);
  }

  std::string show(T value) const {
    const bool named = std::ranges::count(names.choices, value, &std::pair<std::string, T>::second) > 0;
    return named ? names.show(value) : numbers.show(value);
  }

  std::string placeholder() const { return numbers.placeholder() + '|' + names.placeholder(); }
};

/// True or false, under any of their usual names.
struct Switch {
  static bool parse(const std::string& text);
  static std::string show(bool value) { return value ? "true" : "false"; }
  static std::string placeholder() { return "true|false"; }
};

/// Seconds, given as Slurm takes them (90 for minutes, 1:30:00, 2-12) or with a unit (45s, 90m, 1.5h, 2d).
struct Duration {
  static double parse(const std::string& text);
  static std::string show(double seconds);
  static std::string placeholder() { return "TIME"; }
};

/// Any text.
struct AnyName {
  static std::string parse(const std::string& text) { return text; }
  static std::string show(const std::string& text) { return text; }
  static std::string placeholder() { return "NAME"; }
};

/// The parts of a text between its commas, without the spaces around them.
std::vector<std::string> comma_separated(const std::string& text);

/// Values with commas between them, or a word for none.
template <class Values>
struct ListOf {
  Values values;
  std::string none;

  auto parse(const std::string& text) const {
    std::vector<decltype(values.parse(text))> list;
    if (text == none) return list;
    for (const std::string& item : comma_separated(text)) list.push_back(values.parse(item));
    return list;
  }

  std::string show(const auto& list) const {
    std::string text;
    for (const auto& item : list) text += (text.empty() ? "" : ",") + values.show(item);
    return list.empty() ? none : text;
  }

  std::string placeholder() const { return values.placeholder() + ",...|" + none; }
};

template <class Values>
ListOf(Values, const char*) -> ListOf<Values>;

}  // namespace heddle
