/// What a source may begin with to tell a model its task: a prefix, and tags such as <2de>.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heddle {

/// Whether the text opens with the prefix as whole words. Both are in NFC, and the prefix is not empty.
bool has_prefix(std::string_view text, std::string_view prefix);

/// The first words, for as long as they look like tags: <de>, [de], __de__, >>de<< or de:.
std::vector<std::string> leading_tags(std::string_view text);

}  // namespace heddle
