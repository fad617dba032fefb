/// Parallel text in any number of files, read as if they were joined.
#pragma once

#include "io/data/spool.hpp"

namespace heddle {

struct TextFiles {
  std::vector<std::string> sources;
  std::vector<std::string> targets;  ///< one for each source, with as many lines
  std::string source_encoding = "utf-8";
  std::string target_encoding = "utf-8";

  /// Refuses at once a file that cannot be read, but holds only one pair of them open at a time.
  PairSource open() const;

  /// "SOURCE and TARGET", for messages.
  std::string name() const;
};

}  // namespace heddle
