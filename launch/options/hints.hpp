/// What a user most likely meant by a name that heddle does not know.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace heddle {

/// "use X" for another trainer's name of one of the `known`, "the nearest is X" for a slip, and else nothing.
/// Each name gets `prefix` in front.
std::optional<std::string> hint_for(const std::string& name, std::span<const std::string> known,
                                    std::string_view prefix = "");

}  // namespace heddle
