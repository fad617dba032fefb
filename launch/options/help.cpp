#include "launch/options/help.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>
#include <regex>
#include <sstream>

namespace heddle {

namespace {

constexpr const char* settings_owner = "train";

/// Several commands take all of train's settings, which a manual lists once.
std::pair<std::vector<Help::Option>, bool> own_options(const Manual& manual, const Manual::Command& command) {
  const Help& owner = std::ranges::find(manual.commands, settings_owner, &Manual::Command::name)->help;
  std::vector<Help::Option> options = command.help.options;
  const auto is_a_setting = [&](const Help::Option& option) {
    return option.name.find('.') != std::string::npos && std::ranges::count(owner.options, option) > 0;
  };
  const bool takes_settings = command.name != settings_owner && std::erase_if(options, is_a_setting) > 0;
  return {options, takes_settings};
}

std::string as_markdown(const std::string& text) {
  return std::regex_replace(text, std::regex(R"([|*<_])"), R"(\$&)");
}

std::string as_roff(const std::string& text) {
  std::string escaped = boost::replace_all_copy(boost::replace_all_copy(text, "\\", "\\e"), "-", "\\-");
  boost::replace_all(escaped, "|", "|\\:");  // a long choice may be broken there
  return "\\&" + boost::replace_all_copy(escaped, "\n", "\n\\&");
}

/// The words of a placeholder such as fp32|bf16, [true|false] or N|auto, if it is only a choice among words.
std::string choices_in(const std::string& placeholder) {
  std::string words = boost::erase_all_copy(boost::erase_all_copy(placeholder, "["), "]");
  return std::regex_match(words, std::regex("[a-z0-9|-]+")) ? boost::replace_all_copy(words, "|", " ") : "";
}

}  // namespace

std::string help_text(const Help& help) {
  namespace po = boost::program_options;
  constexpr unsigned width = 110;
  po::options_description options("Options", width);
  options.add_options()("help,h", "show this help");
  for (const auto& [name, placeholder, text] : help.options) {
    if (placeholder.empty()) {
      options.add_options()(name.c_str(), text.c_str());
    } else {
      options.add_options()(name.c_str(), po::value<std::string>()->value_name(placeholder), text.c_str());
    }
  }
  std::ostringstream table;
  table << options;
  return fmt::format("Usage: {}\n\n{}\n\n{}\nExample:\n  {}\n", help.usage, help.about, table.str(),
                     help.example);
}

std::string markdown_of(const Manual& manual) {
  std::string page =
      "# Options\n\n`heddle help --format markdown` writes this page. Defaults are in parentheses.\n";
  for (const Manual::Command& command : manual.commands) {
    page += fmt::format("\n## {}\n\n```\n{}\n```\n\n{}\n\n| option | meaning |\n|---|---|\n", command.name,
                        command.help.usage, as_markdown(command.help.about));
    const auto [options, takes_settings] = own_options(manual, command);
    for (const auto& [name, placeholder, text] : options) {
      page += fmt::format("| `--{}` | {} |\n",
                          boost::trim_copy(name + ' ' + boost::replace_all_copy(placeholder, "|", "\\|")),
                          as_markdown(text));
    }
    if (takes_settings)
      page += fmt::format("| `--section.key VALUE` | any setting of [{0}](#{0}) |\n", settings_owner);
  }
  return page;
}

std::string man_page_of(const Manual& manual) {
  std::string page = fmt::format(
      ".TH HEDDLE 1 \"\" \"{}\"\n.nh\n.ad l\n.SH NAME\nheddle \\- train the Transformer of \"Attention Is "
      "All You Need\"\n"
      ".SH SYNOPSIS\n.B heddle\nCOMMAND [OPTION]...\n.SH DESCRIPTION\n"
      "Results go to standard output, and all else to standard error. Defaults are in parentheses.\n",
      manual.release);
  for (const auto& [name, summary, help] : manual.commands)
    page += fmt::format(".TP 11\n.B {}\n{}\n", name, as_roff(summary));
  for (const Manual::Command& command : manual.commands) {
    page += fmt::format(".SH HEDDLE {}\n{}\n.PP\n{}\n", boost::to_upper_copy(command.name),
                        as_roff(command.help.usage), as_roff(command.help.about));
    const auto [options, takes_settings] = own_options(manual, command);
    for (const auto& [name, placeholder, text] : options) {
      page +=
          fmt::format(".TP\n\\fB{}\\fR {}\n{}\n", as_roff("--" + name), as_roff(placeholder), as_roff(text));
    }
    if (takes_settings)
      page += fmt::format(".PP\nIt also takes every setting of heddle {}.\n", settings_owner);
    page += fmt::format(".PP\nExample:\n.RS\n{}\n.RE\n",
                        boost::replace_all_copy(as_roff(command.help.example), "\n", "\n.br\n"));
  }
  return page +
         ".SH EXIT STATUS\n0 when done, 1 on a failure, 2 on bad usage or input, and 75 when a run stopped "
         "early and saved.\n";
}

std::string bash_completion_of(const Manual& manual) {
  std::vector<std::string> names;
  std::string cases;
  for (const auto& [command, summary, help] : manual.commands) {
    names.push_back(command);
    std::string flags = "--help";
    for (const Help::Option& option : help.options) {
      flags += " --" + option.name;
      const std::string choices = choices_in(option.placeholder);
      if (!choices.empty())
        cases +=
            fmt::format("    {0}:--{1}: | {0}:--{1}:[!-]*) words='{2}' ;;\n", command, option.name, choices);
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", command, flags);
  }
  return fmt::format(
      R"(# Completion for heddle, as `heddle help --format bash` writes it. Where it has no words, bash offers files.
_heddle() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command='' words='' i
  for ((i = 1; i < COMP_CWORD; i++)); do
    if ((i == 1)) || [[ ${{COMP_WORDS[i - 1]}} == -- ]]; then command=${{COMP_WORDS[i]}}; fi
  done
  case $command:$previous:$current in
    :* | help:help:*) words='--help --version {}' ;;
    submit:--:*) words='train sweep translate generate fill embed classify' ;;
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _heddle heddle
)",
      fmt::join(names, " "), cases);
}

}  // namespace heddle
