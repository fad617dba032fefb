#include "io/text/task_prefix.hpp"

#include <unicode/uchar.h>

#include <sstream>

#include "io/text/unicode.hpp"

namespace heddle {

bool has_prefix(std::string_view text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  const bool ends_in_a_sign =
      u_hasBinaryProperty(static_cast<UChar32>(code_points(prefix).back()), UCHAR_POSIX_ALNUM) == 0;
  return ends_in_a_sign || text.size() == prefix.size() || text[prefix.size()] == ' ';
}

std::vector<std::string> leading_tags(std::string_view text) {
  constexpr size_t longest = 32;
  const auto is_tag = [](std::string_view word) {
    const bool is_enclosed = std::string_view("<[{_>").find(word.front()) != std::string_view::npos &&
                             std::string_view(">]}_<").find(word.back()) != std::string_view::npos;
    return word.size() > 2 && word.size() <= longest && (is_enclosed || word.ends_with(':'));
  };
  std::vector<std::string> tags;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word && is_tag(word);) tags.push_back(word);
  return tags;
}

}  // namespace heddle
