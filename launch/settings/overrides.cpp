#include "launch/settings/overrides.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "launch/settings/ini.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

namespace {

/// Its value lists key=value for each setting that heddle chose. One that has been edited since is the
/// user's.
constexpr const char* chosen_key = "automatic.chosen";

constexpr std::string_view slurm_section = "slurm.";

/// The ways to say how long a run is, each with the value that leaves it to another.
constexpr std::array<std::pair<const char*, std::string_view>, 3> budgets{
    {{"train.steps", automatic}, {"train.tokens", "0"}, {"train.flops", "0"}}};

constexpr const char* record_heading =
    "# Every setting of the run, as resolved. --config accepts this file.\n";

/// Builds a record from the lines of an INI file.
class IniReader {
 public:
  void begin_section(const std::string& name) { section_ = name + '.'; }
  void take(const std::string& key, const std::string& text) { set(section_ + key, text); }

  Record finish() {
    std::istringstream chosen(chosen_);
    for (std::string key, value; std::getline(chosen >> std::ws, key, '=') >> value;) {
      if (record_.values.contains(key) && record_.values[key] == value) record_.chosen.insert(key);
    }
    return record_;
  }

 private:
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

const std::map<std::string, std::string>& shipped_configs() {
  static const std::map<std::string, std::string> texts = {
#include "shipped_configs.inc"
  };
  return texts;
}

}  // namespace

std::string checked(const Setting& setting, const std::string& value) {
  if (setting.may_be_automatic && value == automatic) return value;
  Settings settings;
  setting.parse(settings, value);
  return setting.show(settings);
}

bool is_budget(const std::string& key) {
  return std::ranges::any_of(budgets, [&](const auto& budget) { return key == budget.first; });
}

std::vector<std::string> budgets_in(const Overrides& overrides) {
  std::vector<std::string> keys;
  for (const auto& [key, none] : budgets) {
    if (overrides.contains(key) && overrides.at(key) != none) keys.emplace_back(key);
  }
  return keys;
}

Overrides over(Overrides upper, Overrides lower) {
  if (!budgets_in(upper).empty()) {
    for (const auto& [key, none] : budgets) upper.emplace(key, none);
  }
  upper.merge(lower);
  return upper;
}

Overrides Record::requested() const {
  Overrides overrides = values;
  for (const std::string& key : chosen) {
    if (find_setting(key).may_be_automatic) overrides[key] = automatic;
  }
  return overrides;
}

Overrides Record::completed() const { return over(values, record_of(settings_of(values)).values); }

Record record_of(const Settings& settings, std::set<std::string> chosen) {
  Record record{.chosen = std::move(chosen)};
  for (const Setting& setting : setting_table()) record.values[setting.key] = setting.show(settings);
  return record;
}

Settings settings_of(const Overrides& overrides) {
  Settings settings;
  for (const auto& [key, value] : overrides) {
    if (value != automatic) find_setting(key).parse(settings, value);
  }
  return settings;
}

bool is_open(const Overrides& overrides, const std::string& key) {
  return !overrides.contains(key) || overrides.at(key) == automatic;
}

std::optional<DeviceKind> wanted_device(const Overrides& overrides) {
  return is_open(overrides, "machine.device") ? std::nullopt : std::optional(settings_of(overrides).device);
}

Given parse_with_settings(CommandLine& line, Arguments arguments) {
  constexpr auto any = CommandLine::Times::any;
  Overrides overrides;
  std::vector<std::string> configs;
  std::vector<std::string> shipped;
  for (const auto& [name, text] : shipped_configs()) shipped.push_back(name);
  line.option("config", "NAME|FILE", fmt::format("{}, or an INI file", fmt::join(shipped, ", ")),
              into(configs), any);
  const auto add = [&](const std::string& flag, const Setting& setting, const std::string& help) {
    const std::string placeholder = setting.placeholder + (setting.may_be_automatic ? "|auto" : "");
    const auto store = [&](const std::string& value) { overrides[setting.key] = checked(setting, value); };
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
  Given given{.flags = overrides};
  for (const std::string& config : configs) given.files = over(read_config(config), given.files);
  return given;
}

Record read_record(const std::string& name) {
  return from_ini(ini_text("--config", name, shipped_configs()), name);
}

Overrides read_config(const std::string& name) { return read_record(name).requested(); }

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
  parse_ini(text, origin, std::bind_front(&IniReader::begin_section, &reader),
            std::bind_front(&IniReader::take, &reader));
  Record record = reader.finish();
  if (record.values.empty() && record.slurm.empty()) throw InputError("{}: it sets nothing", origin);
  return record;
}

}  // namespace heddle
