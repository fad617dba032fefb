#include "parallel/core/setting_values.hpp"

#include <boost/algorithm/string.hpp>
#include <cmath>
#include <regex>

namespace heddle {

namespace {

constexpr std::string_view unit_letters = "dhms";
constexpr std::array<double, 4> unit_seconds{86400, 3600, 60, 1};

}  // namespace

bool same_name(std::string_view a, std::string_view b) { return boost::iequals(a, b); }

bool Switch::parse(const std::string& text) {
  const auto is_text = [&](const char* word) { return same_name(word, text); };
  if (std::ranges::any_of(std::array{"true", "yes", "on", "1"}, is_text)) return true;
  if (std::ranges::any_of(std::array{"false", "no", "off", "0"}, is_text)) return false;
  throw InputError("'{}' is not one of {}", text, placeholder());
}

double Duration::parse(const std::string& text) {
  std::smatch parts;
  if (std::regex_match(text, parts, std::regex(R"((\d{1,9}(?:\.\d{1,3})?)([dhms]))"))) {
    return std::round(1000 * std::stod(parts[1]) * unit_seconds[unit_letters.find(parts[2].str())]) / 1000;
  }
  if (!std::regex_match(text, parts, std::regex(R"((?:(\d{1,5})-)?(\d{1,9})(?::(\d\d?))?(?::(\d\d?))?)"))) {
    throw InputError("'{}' is not a time such as 90 (minutes), 1:30:00, 2-12 (days and hours), 45s or 1.5h",
                     text);
  }
  const bool has_hours = parts[1].matched || parts[4].matched;
  double seconds = 0;
  for (int part = 1; part <= 4; ++part) {
    if (parts[part].matched) seconds += std::stod(parts[part]) * unit_seconds[has_hours ? part - 1 : part];
  }
  return seconds;
}

std::string Duration::show(double seconds) {
  if (seconds == 0) return "0";
  size_t unit = 0;
  while (unit_seconds[unit] > 1 && std::fmod(seconds, unit_seconds[unit]) != 0) ++unit;
  return fmt::format("{}{}", seconds / unit_seconds[unit], unit_letters[unit]);
}

std::vector<std::string> comma_separated(const std::string& text) {
  std::vector<std::string> parts;
  for (std::string& part : boost::split(parts, text, boost::is_any_of(","))) boost::trim(part);
  return parts;
}

}  // namespace heddle
