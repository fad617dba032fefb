/// Settings on the command line: --config, and a flag for each row of the table.
#pragma once

#include "launch/options/command_line.hpp"
#include "launch/settings/overrides.hpp"

namespace heddle {

/// They are kept apart because a sweep puts each variant's config between them.
struct FilesAndFlags {
  Overrides files;
  Overrides flags;

  Overrides merged() const { return over(flags, files); }
};

/// Adds those options to the command's own, and parses them all.
FilesAndFlags parse_with_settings(CommandLine& line, Arguments arguments);

}  // namespace heddle
