#include "launch/settings/choices.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/trim.hpp>
#include <boost/program_options.hpp>
#include <sstream>

#include "io/text/line_reader.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

namespace po = boost::program_options;

namespace {

/// Its value lists key=value for each setting that heddle chose. One that has been edited since is the
/// user's.
constexpr const char* chosen_key = "automatic.chosen";

constexpr const char* record_heading =
    "# Every setting of the run, as resolved. --config accepts this file.\n";

const std::string& checked(const Setting& setting, const std::string& value) {
  Settings unused;
  if (!setting.may_be_automatic || value != automatic) setting.parse(unused, value);
  return value;
}

std::vector<po::option> parse_ini(const std::string& text) {
  std::istringstream stream(text);
  try {
    return po::parse_config_file(stream, po::options_description(), true).options;
  } catch (const po::error& error) {
    throw InputError("{}; a line is [section], key = value, or a comment", error.what());
  }
}

Record parse_record(const std::string& text) {
  Record record;
  std::istringstream chosen;
  for (const po::option& option : parse_ini(text)) {
    const std::string& key = option.string_key;
    // Boost knows only # for comments.
    const std::string value =
        boost::trim_copy(option.value.front().substr(0, option.value.front().find(';')));
    if (key == chosen_key) {
      chosen.str(value);
      continue;
    }
    const Setting& setting = find_setting(key);
    if (record.values.contains(key)) throw InputError("{} is set twice", key);
    try {
      record.values[key] = checked(setting, value);
    } catch (const InputError& error) {
      throw InputError("{}: {}", key, error.what());
    }
  }
  if (record.values.empty()) throw InputError("it sets nothing");
  for (std::string key, value; std::getline(chosen >> std::ws, key, '=') >> value;) {
    if (record.values.contains(key) && record.values[key] == value) record.chosen.insert(key);
  }
  return record;
}

std::string config_text(const std::string& name) {
  namespace fs = std::filesystem;
  const std::map<std::string, std::string> shipped = {
#include "shipped_configs.inc"
  };
  // A run's folder may well be called tiny.
  if (!fs::exists(name) || fs::is_directory(name)) {
    std::vector<std::string> names;
    for (const auto& [known, text] : shipped) {
      if (name == known || name == known + ".ini") return text;
      names.push_back(known);
    }
    throw InputError("--config {}: no such file, and not one of {}", name, fmt::join(names, ", "));
  }
  std::string text;
  for (const std::string& line : read_lines(name)) {
    if (!boost::trim_left_copy(line).starts_with(';')) text += line + '\n';
  }
  return text;
}

}  // namespace

Choices Record::requested() const {
  Choices choices = values;
  for (const std::string& key : chosen) {
    if (find_setting(key).may_be_automatic) choices[key] = automatic;
  }
  return choices;
}

Record record_of(const Settings& settings, std::set<std::string> chosen) {
  Record record{.chosen = std::move(chosen)};
  for (const Setting& setting : setting_table()) record.values[setting.key] = setting.show(settings);
  return record;
}

Settings settings_of(const Choices& choices) {
  Settings settings;
  for (const auto& [key, value] : choices) {
    if (value != automatic) find_setting(key).parse(settings, value);
  }
  return settings;
}

bool is_open(const Choices& choices, const std::string& key) {
  return !choices.contains(key) || choices.at(key) == automatic;
}

std::optional<DeviceKind> wanted_device(const Choices& choices) {
  return is_open(choices, "machine.device") ? std::nullopt : std::optional(settings_of(choices).device);
}

Choices parse_with_settings(CommandLine& line, Arguments arguments) {
  constexpr auto any = CommandLine::Times::any;
  Choices choices;
  std::vector<std::string> configs;
  line.option("config", "NAME|FILE", "tiny, base, big, big-large-batch, or an INI file", into(configs), any);
  const auto add = [&](const std::string& flag, const Setting& setting, const std::string& help) {
    const std::string placeholder = setting.placeholder + (setting.may_be_automatic ? "|auto" : "");
    const auto store = [&](const std::string& value) { choices[setting.key] = checked(setting, value); };
    if (setting.placeholder == Switch::placeholder()) {
      line.option_or_flag(flag, placeholder, Switch::show(true), help, store);
    } else {
      line.option(flag, placeholder, help, store, any);
    }
  };
  add("device", find_setting("machine.device"), "short for --machine.device");
  add("threads", find_setting("machine.threads"), "short for --machine.threads");
  for (const Setting& setting : setting_table()) {
    add(setting.key, setting,
        setting.may_be_automatic ? setting.help : fmt::format("{} ({})", setting.help, setting.show({})));
  }
  line.parse(arguments);
  for (auto config = configs.rbegin(); config != configs.rend(); ++config)
    choices.merge(read_config(*config));
  return choices;
}

Choices read_config(const std::string& name) { return from_ini(config_text(name), name).requested(); }

std::string to_ini(const Record& record) {
  std::string text = record_heading;
  std::string section;
  for (const Setting& setting : setting_table()) {
    const size_t dot = setting.key.find('.');
    if (setting.key.substr(0, dot) != section) {
      text += fmt::format("\n[{}]\n", section = setting.key.substr(0, dot));
    }
    text += fmt::format("{} = {}\n", setting.key.substr(dot + 1), record.values.at(setting.key));
  }
  text +=
      "\n# heddle chose these itself. When it reads this file it chooses again, unless they were edited "
      "above.\n";
  text += "[automatic]\nchosen =";
  for (const std::string& key : record.chosen) text += fmt::format(" {}={}", key, record.values.at(key));
  return text + '\n';
}

bool is_record(const std::string& text) { return text.starts_with(record_heading); }

Record from_ini(const std::string& text, const std::string& origin) {
  try {
    return parse_record(text);
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  }
}

}  // namespace heddle
