#include "launch/settings/flags.hpp"

#include "launch/settings/config_file.hpp"

namespace heddle {

FilesAndFlags parse_with_settings(CommandLine& line, Arguments arguments) {
  constexpr auto any = CommandLine::Times::any;
  FilesAndFlags given;
  std::vector<std::string> configs;
  std::string presets;
  for (const auto& [name, text] : shipped_configs()) presets += name + ", ";
  line.option("config", "NAME|FILE", presets + "or an INI file", into(configs), any);
  const auto add = [&](const std::string& flag, const Setting& setting, const std::string& help) {
    const std::string placeholder = setting.placeholder + (setting.may_be_automatic ? "|auto" : "");
    const auto store = [&](const std::string& value) { given.flags[setting.key] = checked(setting, value); };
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
        setting.may_be_automatic ? setting.help : fmt::format("{} ({})", setting.help, default_of(setting)));
  }
  line.parse(arguments);
  for (const std::string& name : configs) {
    const ConfigFile config = read_config(name);
    given.files = over(GivenSettings::of_config(name, config.requested()), given.files);
    std::ranges::copy(config.slurm, std::back_inserter(given.slurm));
  }
  return given;
}

}  // namespace heddle
