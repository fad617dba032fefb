#include "launch/settings/config_file.hpp"

#include <boost/algorithm/string.hpp>
#include <sstream>

#include "launch/settings/ini.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

namespace {

constexpr const char* config_heading =
    "# Every setting of the run, as resolved. --config accepts this file.\n";

/// Slurm's values are free text, in which a comment needs a space before it. A line of bash is left whole.
std::string slurm_value(const std::string& name, const std::string& text) {
  if (name == "setup") return text;
  const std::string spaced = ' ' + text;
  const auto comment = std::ranges::adjacent_find(spaced, [](char space, char mark) {
    return (space == ' ' || space == '\t') && (mark == '#' || mark == ';');
  });
  return boost::trim_copy(std::string(spaced.begin(), comment));
}

}  // namespace

Overrides ConfigFile::requested() const {
  Overrides overrides = values;
  for (const std::string& key : chosen) {
    if (find_setting(key).may_be_automatic) overrides[key] = automatic;
  }
  return overrides;
}

const std::map<std::string, std::string>& shipped_configs() {
  static const std::map<std::string, std::string> texts = {
#include "shipped_configs.inc"
  };
  return texts;
}

ConfigFile read_config(const std::string& name) {
  return from_ini(ini_text("--config", name, shipped_configs()), name);
}

ConfigFile from_ini(const std::string& text, const std::string& origin) {
  ConfigFile file;
  std::string section;
  std::set<std::string> seen;
  std::istringstream chosen;
  const auto take = [&](const std::string& name, const std::string& value) {
    const std::string key = section + name;
    if (key == "automatic.chosen") return chosen.str(without_comment(value));
    const SlurmSetting* slurm = key.starts_with("slurm.") ? &find_slurm_setting(key.substr(6)) : nullptr;
    const bool may_repeat = slurm != nullptr && slurm->repeatable;
    if (!seen.insert(key).second && !may_repeat) throw InputError("{} is set twice", key);
    const Setting* setting = slurm == nullptr ? &find_setting(key) : nullptr;
    with_context(key, [&] {
      if (setting != nullptr) {
        file.values[key] = checked(*setting, without_comment(value));
      } else {
        slurm_settings_of({file.slurm.emplace_back(slurm->name, slurm_value(slurm->name, value))});
      }
    });
  };
  parse_ini(
      text, origin, [&](const std::string& name) { section = name + '.'; }, take);
  if (seen.empty()) throw InputError("{}: it sets nothing", origin);
  for (std::string key, value; std::getline(chosen >> std::ws, key, '=') >> value;) {
    if (file.values.contains(key) && file.values[key] == value) file.chosen.insert(key);
  }
  return file;
}

std::string to_ini(const RunSettings& settings, const std::set<std::string>& as_auto) {
  std::string text = config_heading;
  std::string section;
  for (const Setting& setting : setting_table()) {
    const size_t dot = setting.key.find('.');
    if (setting.key.substr(0, dot) != section) {
      text += fmt::format("\n[{}]\n", section = setting.key.substr(0, dot));
    }
    text += fmt::format("{} = {}\n", setting.key.substr(dot + 1),
                        as_auto.contains(setting.key) ? std::string(automatic) : setting.show(settings));
  }
  text +=
      "\n# heddle chose these itself. When it reads this file it chooses again, unless they were edited "
      "above.\n[automatic]\nchosen =";
  for (const std::string& key : settings.chosen) {
    if (!as_auto.contains(key)) text += fmt::format(" {}={}", key, find_setting(key).show(settings));
  }
  return text + '\n';
}

bool is_run_config(const std::string& text) { return text.starts_with(config_heading); }

}  // namespace heddle
