/// The variants of a sweep, from a grid, from a file with a section for each, or from both.
#pragma once

#include "launch/settings/flags.hpp"

namespace heddle {

/// As a key of a variant, it stands for all the settings of a config.
constexpr const char* config_key = "config";

/// One setting of a grid search, and its values.
struct GridAxis {
  /// From KEY=A,B,...
  explicit GridAxis(const std::string& text);

  std::string key;
  std::vector<std::string> values;
};

struct Variant {
  std::string name;
  Overrides own;           ///< what sets it apart; it may name a config
  GivenSettings settings;  ///< all that it is trained with
};

/// Each section of the file, if there is one, at each point of the grid. From the weakest, a variant's
/// settings are: what the file says before its first section, the `given` files, the variant's config, the
/// `given` flags, and its own keys.
std::vector<Variant> variants_of(const std::string& file, std::span<const GridAxis> grid,
                                 const FilesAndFlags& given);

}  // namespace heddle
