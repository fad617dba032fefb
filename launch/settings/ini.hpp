/// Reads and parses an INI file, whatever its keys mean.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace heddle {

/// Whether `ini_text` would read a file, and no shipped text.
bool names_a_file(const std::string& name);

/// The file at this path or, if there is none, the text that is `shipped` under this name, in any
/// letter case. `flag` gave it.
std::string ini_text(const std::string& flag, const std::string& name,
                     const std::map<std::string, std::string>& shipped);

/// A value comes with its comment. An InputError from either handler gets the origin and the line in front.
void parse_ini(const std::string& text, const std::string& origin,
               const std::function<void(const std::string& name)>& on_section,
               const std::function<void(const std::string& key, const std::string& value)>& on_entry);

std::string without_comment(const std::string& text);

}  // namespace heddle
