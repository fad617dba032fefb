#include "launch/options/values.hpp"

#include <boost/algorithm/string.hpp>
#include <numeric>
#include <sstream>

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

bool Switch::parse(const std::string& text) {
  const std::string word = boost::to_lower_copy(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw InputError("'{}' is not one of {}", text, placeholder());
}

std::vector<std::string> comma_separated(const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream list(text + ',');
  for (std::string part; std::getline(list, part, ',');) parts.push_back(boost::trim_copy(part));
  return parts;
}

std::string nearest(const std::string& name, std::span<const std::string> candidates) {
  // A candidate that holds the name whole comes first: "heads" means "model.heads", and not "threads".
  return *std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    const bool holds = candidate.starts_with(name) || candidate.find('.' + name) != std::string::npos;
    return std::pair(!holds, edit_distance(name, candidate));
  });
}

}  // namespace heddle
