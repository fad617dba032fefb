#include "launch/options/command_line.hpp"

#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>

#include "launch/options/hints.hpp"

namespace heddle {

namespace po = boost::program_options;

namespace {

/// What is done with one flag, or with the positional arguments.
struct Binding {
  std::string key;    ///< as Boost reports it: empty for positional arguments
  std::string label;  ///< as the user knows it
  CommandLine::Handler handler;
  CommandLine::Times times;

  void apply(const std::vector<po::option>& given) const {
    using Times = CommandLine::Times;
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
        handler(text);
        for (size_t i = 1; i < option.value.size(); ++i) handler(option.value[i]);
      });
    }
    if (count == 0 && (times == Times::required || times == Times::at_least_once)) {
      throw InputError("{} is required; see --help", label);
    }
  }
};

}  // namespace

struct CommandLine::Description {
  Help help;
  po::options_description options{""};
  std::vector<Binding> bindings;

  /// Boost takes over `value`.
  void add(const Help::Option& option, const po::value_semantic* value, Handler handler, Times times) {
    help.options.push_back(option);
    options.add_options()(option.name.c_str(), value);
    bindings.push_back({option.name, "--" + option.name, std::move(handler), times});
  }

  std::vector<po::option> tokenize(Arguments arguments) const {
    // Without guessing, a shortened flag cannot change its meaning when another flag is added.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    try {
      return po::command_line_parser({arguments.begin(), arguments.end()})
          .options(options)
          .style(style)
          .allow_unregistered()
          .run()
          .options;
    } catch (const po::error& error) {
      throw InputError("{}", error.what());
    }
  }

  void refuse_unknown(const po::option& option) const {
    if (std::ranges::count(bindings, option.string_key, &Binding::key) > 0) return;
    if (option.string_key.empty()) {
      throw InputError("unexpected argument '{}'; see --help", option.value.front());
    }
    std::vector<std::string> names;
    for (const auto& known : options.options()) names.push_back(known->long_name());
    const std::string& typed = option.original_tokens.front();
    const std::string name =
        boost::trim_left_copy_if(typed.substr(0, typed.find('=')), boost::is_any_of("-"));
    throw InputError("unknown option {}; {}", typed, hint_for(name, names, "--").value_or("see --help"));
  }
};

CommandLine::CommandLine(std::string usage, std::string about, std::string example)
    : description_(new Description{{std::move(usage), std::move(about), std::move(example)}}) {
  description_->options.add_options()("help,h", "");
}

CommandLine::~CommandLine() = default;

void CommandLine::option(const std::string& name, const std::string& placeholder, const std::string& help,
                         Handler handler, Times times) {
  description_->add({name, placeholder, help}, po::value<std::string>(), std::move(handler), times);
}

void CommandLine::list(const std::string& name, const std::string& placeholder, const std::string& help,
                       Handler handler, Times times) {
  description_->add({name, placeholder, help}, po::value<std::vector<std::string>>()->multitoken(),
                    std::move(handler), times);
}

void CommandLine::option_or_flag(const std::string& name, const std::string& placeholder,
                                 const std::string& implied, const std::string& help,
                                 const Handler& handler) {
  description_->add(
      {name, '[' + placeholder + ']', help}, po::value<std::string>()->implicit_value("", ""),
      [=](const std::string& text) { handler(text.empty() ? implied : text); }, Times::any);
}

void CommandLine::flag(const std::string& name, const std::string& help, Handler handler) {
  description_->add({name, "", help}, po::bool_switch(), std::move(handler), Times::any);
}

void CommandLine::flag(const std::string& name, const std::string& help, bool& target) {
  flag(name, help, [&target](const std::string&) { target = true; });
}

void CommandLine::positional(const std::string& placeholder, Handler handler, Times times) {
  description_->bindings.push_back({"", placeholder, std::move(handler), times});
}

const Help& CommandLine::help() const { return description_->help; }

void CommandLine::parse(Arguments arguments) const {
  const std::vector<po::option> given = description_->tokenize(arguments);
  if (std::ranges::count(given, "help", &po::option::string_key) > 0) {
    throw HelpRequested{description_->help};
  }
  for (const po::option& option : given) description_->refuse_unknown(option);
  for (const Binding& binding : description_->bindings) binding.apply(given);
}

}  // namespace heddle
