/// What a folder holds, to show that nothing was left behind or changed.
#pragma once

#include <map>

#include "tests/support/scratch.hpp"

namespace heddle {

/// Each name, hidden ones included, with the file's bytes; a sub-folder has none.
inline std::map<std::string, std::string> listing(const std::filesystem::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename()] = entry.is_directory() ? "" : contents(entry.path());
  }
  return files;
}

inline std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& file : listing(folder)) names.push_back(file.first);
  return names;
}

}  // namespace heddle
