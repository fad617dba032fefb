#include "launch/options/hints.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <map>

#include "launch/options/synonyms.hpp"

namespace heddle {

namespace {

using Names = std::vector<std::string>;

std::string without_section(const std::string& name) { return name.substr(name.rfind('.') + 1); }

/// The insertions, deletions, replacements and swaps of neighbours that make one the other.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      least = std::min(
          {edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

/// Lower is nearer, and nothing is too far. A name may lack its section, have another, or be cut short.
std::optional<size_t> distance_to(const std::string& name, const std::string& candidate) {
  const std::string key = without_section(name);
  const std::string its_key = without_section(candidate);
  const size_t allowed = (std::min(key.size(), its_key.size()) + 1) / 4;
  if (const size_t edits = edit_distance(name, candidate); edits <= allowed) return 2 * edits;
  if (const size_t edits = edit_distance(key, its_key); edits <= allowed) return 2 * edits + 1;
  if (key.size() < 3) return std::nullopt;
  if (candidate.starts_with(name)) return 2;
  return its_key.starts_with(key) || its_key.ends_with('-' + key) ? std::optional<size_t>(3) : std::nullopt;
}

Names nearest(const std::string& name, std::span<const std::string> known) {
  constexpr size_t most = 3;
  constexpr size_t longest_name = 100;
  if (name.size() > longest_name) return {};
  std::map<size_t, Names> by_distance;
  for (const std::string& candidate : known) {
    if (const std::optional<size_t> distance = distance_to(name, candidate))
      by_distance[*distance].push_back(candidate);
  }
  Names found = by_distance.empty() ? Names() : by_distance.begin()->second;
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace

std::optional<std::string> hint_for(const std::string& name, std::span<const std::string> known,
                                    std::string_view prefix) {
  const std::string plain = boost::replace_all_copy(boost::to_lower_copy(name), "_", "-");
  const auto listed = [&](const Names& names) {
    return fmt::format("{}{}", prefix, fmt::join(names, fmt::format(" or {}", prefix)));
  };
  Names ours = our_names_for(without_section(plain));
  std::erase_if(ours, [&](const std::string& one) { return std::ranges::count(known, one) == 0; });
  if (!ours.empty()) return "use " + listed(ours);
  const Names near = nearest(plain, known);
  return near.empty() ? std::nullopt : std::optional("the nearest is " + listed(near));
}

}  // namespace heddle
