#include "launch/options/command_line.hpp"

#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>

#include "launch/options/hints.hpp"

namespace heddle {

namespace po = boost::program_options;

namespace {

std::vector<po::option> tokenize(Arguments arguments, const po::options_description& options) {
  // Without guessing, a shortened flag cannot change its meaning when another flag is added.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  po::command_line_parser parser({arguments.begin(), arguments.end()});
  try {
    return parser.options(options).style(style).allow_unregistered().run().options;
  } catch (const po::error& error) {
    throw InputError("{}", error.what());
  }
}

InputError unknown(const po::option& option, const po::options_description& options) {
  if (option.string_key.empty())
    return InputError("unexpected argument '{}'; see --help", option.value.front());
  std::vector<std::string> names;
  for (const auto& known : options.options()) names.push_back(known->long_name());
  const std::string& typed = option.original_tokens.front();
  const std::string name = boost::trim_left_copy_if(typed.substr(0, typed.find('=')), boost::is_any_of("-"));
  return InputError("unknown option {}; {}", typed, hint_for(name, names, "--").value_or("see --help"));
}

}  // namespace

void CommandLine::add(const Help::Option& option, Takes takes, Handler handler, Times times) {
  help_.options.push_back(option);
  bindings_.push_back({option.name, "--" + option.name, takes, std::move(handler), times});
}

void CommandLine::option(const std::string& name, const std::string& placeholder, const std::string& help,
                         Handler handler, Times times) {
  add({name, placeholder, help}, Takes::one_value, std::move(handler), times);
}

void CommandLine::list(const std::string& name, const std::string& placeholder, const std::string& help,
                       Handler handler) {
  add({name, placeholder, help}, Takes::several_values, std::move(handler));
}

void CommandLine::option_or_flag(const std::string& name, const std::string& placeholder,
                                 const std::string& implied, const std::string& help,
                                 const Handler& handler) {
  add({name, '[' + placeholder + ']', help}, Takes::optional_value,
      [=](const std::string& text) { handler(text.empty() ? implied : text); });
}

void CommandLine::flag(const std::string& name, const std::string& help, Handler handler) {
  add({name, "", help}, Takes::nothing, std::move(handler));
}

void CommandLine::flag(const std::string& name, const std::string& help, bool& target) {
  flag(name, help, [&target](const std::string&) { target = true; });
}

void CommandLine::positional(const std::string& placeholder, Handler handler, Times times) {
  bindings_.push_back({"", placeholder, Takes::one_value, std::move(handler), times});
}

void CommandLine::parse(Arguments arguments) const {
  po::options_description options;
  auto declare = options.add_options()("help,h", "");
  for (const Binding& binding : bindings_) {
    if (binding.key.empty()) continue;
    const char* name = binding.key.c_str();
    switch (binding.takes) {
      case Takes::nothing: declare(name, po::bool_switch()); break;
      case Takes::one_value: declare(name, po::value<std::string>()); break;
      case Takes::optional_value: declare(name, po::value<std::string>()->implicit_value("", "")); break;
      case Takes::several_values: declare(name, po::value<std::vector<std::string>>()->multitoken()); break;
    }
  }
  const std::vector<po::option> given = tokenize(arguments, options);
  if (std::ranges::count(given, "help", &po::option::string_key) > 0) throw HelpRequested{help_};
  for (const po::option& option : given) {
    if (std::ranges::count(bindings_, option.string_key, &Binding::key) == 0) throw unknown(option, options);
  }

  for (const Binding& binding : bindings_) {
    const auto& [key, label, takes, handler, times] = binding;
    int count = 0;
    for (const po::option& option : given) {
      if (option.string_key != key) continue;
      const std::string text = option.value.empty() ? "" : option.value.front();
      if (++count > 1 && (times == Times::optional || times == Times::required)) {
        throw InputError("{} is given more than once (again as '{}')", label, text);
      }
      if (text.starts_with("--")) throw InputError("{} needs a value, but is followed by {}", label, text);
      if (text.empty() && !option.value.empty()) throw InputError("{} is empty", label);
      with_context(label, [&] {
        binding.handler(text);
        for (size_t i = 1; i < option.value.size(); ++i) binding.handler(option.value[i]);
      });
    }
    if (count == 0 && (times == Times::required || times == Times::at_least_once)) {
      throw InputError("{} is required; see --help", label);
    }
  }
}

}  // namespace heddle
