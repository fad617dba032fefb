/// What a user most likely meant by a name that heddle does not know.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "parallel/core/messages.hpp"

namespace heddle {

/// "use X" for another trainer's name of one of the `known`, "the nearest is X" for a typo, and else nothing.
/// Each name gets `prefix` in front.
std::optional<std::string> hint_for(const std::string& name, std::span<const std::string> known,
                                    std::string_view prefix = "");

/// The row of a table of settings that has this name. Refuses any other, with a hint at names after
/// `section`.
template <class Row>
const Row& setting_named(const std::string& name, const std::vector<Row>& table, std::string Row::*key,
                         std::string_view section = "") {
  if (const auto found = std::ranges::find(table, name, key); found != table.end()) return *found;
  std::vector<std::string> names;
  for (const Row& row : table) names.push_back(row.*key);
  throw InputError("unknown setting {}{}; {}", section, name,
                   hint_for(name, names, section).value_or("see --help"));
}

}  // namespace heddle
