/// Renders the commands' descriptions as --help, the reference page, the man page and bash completion.
#pragma once

#include <string>
#include <vector>

namespace heddle {

struct Help {
  struct Option {
    std::string name;
    std::string placeholder;  ///< empty if it takes no value
    std::string text;

    friend bool operator==(const Option&, const Option&) = default;
  };

  std::string usage;
  std::string about;
  std::string example;
  std::vector<Option> options;
};

struct Manual {
  struct Command {
    std::string name;
    std::string summary;
    Help help;
  };

  std::string release;
  std::vector<Command> commands;
};

std::string help_text(const Help& help);
std::string markdown_of(const Manual& manual);
std::string man_page_of(const Manual& manual);
std::string bash_completion_of(const Manual& manual);

}  // namespace heddle
