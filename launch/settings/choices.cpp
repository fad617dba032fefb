#include "launch/settings/choices.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "io/text/line_reader.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

namespace {

/// Its value lists key=value for each setting that heddle chose. One that has been edited since is the
/// user's.
constexpr const char* chosen_key = "automatic.chosen";

constexpr std::string_view slurm_section = "slurm.";
constexpr size_t largest_config = 1 << 20;  ///< in bytes

constexpr const char* record_heading =
    "# Every setting of the run, as resolved. --config accepts this file.\n";

const std::string& checked(const Setting& setting, const std::string& value) {
  Settings unused;
  if (!setting.may_be_automatic || value != automatic) setting.parse(unused, value);
  return value;
}

/// Builds a record from the lines of an INI file.
class IniReader {
 public:
  void take(const std::string& line) {
    if (line.find('\r') != std::string::npos) {
      throw InputError("a CR alone ends no line; convert the file with tr '\\r' '\\n'");
    }
    if (!boost::all(line, !boost::is_cntrl() || boost::is_space())) {
      throw InputError("not text; is it the right file?");
    }
    const std::string text = without_comment(line);
    const size_t equals = text.find('=');
    if (text.size() > 2 && text.starts_with('[') && text.ends_with(']')) {
      section_ = boost::trim_copy(text.substr(1, text.size() - 2)) + '.';
    } else if (equals != 0 && equals != std::string::npos) {
      set(section_ + boost::trim_copy(text.substr(0, equals)),
          boost::trim_copy(line.substr(line.find('=') + 1)));
    } else if (!text.empty()) {
      throw InputError("'{:.60}' is not [section], key = value, or a comment", text);
    }
  }

  Record finish() {
    std::istringstream chosen(chosen_);
    for (std::string key, value; std::getline(chosen >> std::ws, key, '=') >> value;) {
      if (record_.values.contains(key) && record_.values[key] == value) record_.chosen.insert(key);
    }
    return record_;
  }

 private:
  static std::string without_comment(const std::string& text) {
    return boost::trim_copy(text.substr(0, text.find_first_of("#;")));
  }

  /// Slurm's values are free text, in which a comment needs a space before it. A line of bash is left whole.
  static std::string slurm_value(const std::string& name, const std::string& text) {
    if (name == "setup") return text;
    const std::string spaced = ' ' + text;
    const auto comment = std::ranges::adjacent_find(spaced, [](char space, char mark) {
      return (space == ' ' || space == '\t') && (mark == '#' || mark == ';');
    });
    return boost::trim_copy(std::string(spaced.begin(), comment));
  }

  void set(const std::string& key, const std::string& text) {
    if (key == chosen_key) {
      chosen_ = without_comment(text);
    } else if (key.starts_with(slurm_section)) {
      const SlurmSetting& setting = find_slurm_setting(key.substr(slurm_section.size()));
      check(key, setting.adds_up, [&] {
        const SlurmChoices choice{{setting.name, slurm_value(setting.name, text)}};
        slurm_settings_of(choice);
        record_.slurm.push_back(choice.front());
      });
    } else {
      const Setting& setting = find_setting(key);
      check(key, false, [&] { record_.values[key] = checked(setting, without_comment(text)); });
    }
  }

  void check(const std::string& key, bool may_repeat, const std::function<void()>& store) {
    if (!seen_.insert(key).second && !may_repeat) throw InputError("{} is set twice", key);
    try {
      store();
    } catch (const InputError& error) {
      throw InputError("{}: {}", key, error.what());
    }
  }

  Record record_;
  std::string section_;  ///< with its dot
  std::set<std::string> seen_;
  std::string chosen_;
};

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
  line.option("config", "NAME|FILE", "tiny, multi30k, base, big, big-large-batch, or an INI file",
              into(configs), any);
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

Record read_record(const std::string& name) { return from_ini(config_text(name), name); }

Choices read_config(const std::string& name) { return read_record(name).requested(); }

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
  IniReader reader;
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      reader.take(line);
    } catch (const InputError& error) {
      throw InputError("{}:{}: {:.300}", origin, number, error.what());
    }
  }
  Record record = reader.finish();
  if (record.values.empty() && record.slurm.empty()) throw InputError("{}: it sets nothing", origin);
  return record;
}

}  // namespace heddle
