#include "launch/options/values.hpp"

#include <numeric>

namespace heddle {

namespace {

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string nearest(const std::string& name, std::span<const std::string> candidates) {
  // A candidate that holds the name whole comes first: "heads" means "model.heads", and not "threads".
  return *std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    const bool holds = candidate.starts_with(name) || candidate.find('.' + name) != std::string::npos;
    return std::pair(!holds, edit_distance(name, candidate));
  });
}

}  // namespace heddle
