#include "launch/settings/ini.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "io/text/line_reader.hpp"
#include "parallel/core/setting_values.hpp"

namespace heddle {

namespace {

constexpr size_t largest_config = 1 << 20;  ///< in bytes

void require_text(const std::string& line) {
  if (line.find('\r') != std::string::npos) {
    throw InputError("a CR alone ends no line; convert the file with tr '\\r' '\\n'");
  }
  if (!boost::all(line, !boost::is_cntrl() || boost::is_space())) {
    throw InputError("not text; is it the right file?");
  }
}

/// Empty if the line begins no section. A name may hold the marks that begin a comment.
std::string section_name(const std::string& line) {
  if (!line.starts_with('[')) return "";
  for (size_t end = line.find(']'); end != std::string::npos; end = line.find(']', end + 1)) {
    if (without_comment(line.substr(end + 1)).empty()) return boost::trim_copy(line.substr(1, end - 1));
  }
  return "";
}

}  // namespace

std::string without_comment(const std::string& text) {
  return boost::trim_copy(text.substr(0, text.find_first_of("#;")));
}

// inih and Boost's parsers would not do: they skip empty sections, which are variants in a sweep, and inih
// splits lines of over 200 bytes, such as config.ini's last.
void parse_ini(const std::string& text, const std::string& origin,
               const std::function<void(const std::string& name)>& on_section,
               const std::function<void(const std::string& key, const std::string& value)>& on_entry) {
  const auto take = [&](const std::string& line) {
    require_text(line);
    if (const std::string name = section_name(boost::trim_copy(line)); !name.empty()) return on_section(name);
    const std::string bare = without_comment(line);
    const size_t equals = bare.find('=');
    if (equals != 0 && equals != std::string::npos) {
      on_entry(boost::trim_copy(bare.substr(0, equals)), boost::trim_copy(line.substr(line.find('=') + 1)));
    } else if (!bare.empty()) {
      throw InputError("'{:.60}' is not [section], key = value, or a comment", bare);
    }
  };
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      take(line);
    } catch (const InputError& error) {
      throw InputError("{}:{}: {:.300}", origin, number, error.what());
    }
  }
}

/// A run's folder may well be called tiny.
bool names_a_file(const std::string& name) {
  return std::filesystem::exists(name) && !std::filesystem::is_directory(name);
}

std::string ini_text(const std::string& flag, const std::string& name,
                     const std::map<std::string, std::string>& shipped) {
  if (!names_a_file(name)) {
    std::vector<std::string> names;
    for (const auto& [known, text] : shipped) {
      if (same_name(name, known) || same_name(name, known + ".ini")) return text;
      names.push_back(known);
    }
    throw InputError("{} {}: no such file, and not one of {}", flag, name, fmt::join(names, ", "));
  }
  std::string text;
  try {
    LineReader reader(name);
    for (std::string line; text.size() <= largest_config && reader.next(line);) text += line + '\n';
  } catch (const InputError& error) {
    // The reader's advice, after its semicolon, is for corpora.
    const std::string message = error.what();
    const size_t advice = message.find("; ", message.find(name) + name.size());
    if (advice == std::string::npos) throw;
    throw InputError("{}; a config is an INI file in UTF-8", message.substr(0, advice));
  }
  if (text.size() > largest_config) {
    throw InputError("{} holds more than {} bytes, too many for a config; is it the right file?", name,
                     largest_config);
  }
  return text;
}

}  // namespace heddle
