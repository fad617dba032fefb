/// Settings on the command line: --config, and a flag for each row of the table.
#pragma once

#include "launch/options/command_line.hpp"
#include "launch/settings/given_settings.hpp"
#include "launch/slurm/slurm_settings.hpp"

namespace heddle {

/// They are kept apart because a sweep puts each variant's config between them.
struct FilesAndFlags {
  GivenSettings files;
  Overrides flags;
  SlurmOverrides slurm = {};  ///< of the files

  GivenSettings merged() const { return over(GivenSettings{flags}, files); }
};

/// Adds those options to the command's own, and parses them all.
FilesAndFlags parse_with_settings(CommandLine& line, Arguments arguments);

}  // namespace heddle
