#include "launch/experiments/variants.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "launch/experiments/sweep_folder.hpp"
#include "launch/settings/config_file.hpp"
#include "launch/settings/ini.hpp"
#include "launch/settings/ladder.hpp"

namespace heddle {

namespace {

constexpr size_t most_variants = 10'000;

/// As a key of a variant, it stands for the sizes that `at_width` gives.
constexpr const char* width_key = "width";

/// A comparison wants BLEU, and models of many sizes cannot share one layout.
GivenSettings sweep_defaults() { return {Overrides{{"valid.bleu", "true"}, {"parallel.fit", "true"}}}; }

std::string checked_value(const std::string& key, const std::string& value) {
  if (key == config_key) {
    read_config(value);
    // A shipped config names the same variant in any letter case.
    return names_a_file(value) ? value : boost::to_lower_copy(value);
  }
  const Setting& setting = find_setting(key == width_key ? "model.d-model" : key);
  return with_context(key, [&] { return checked(setting, value); });
}

/// What a point of the axis adds to a name. The section is left out where no other has such a key.
std::string label_of(const std::string& key, const std::string& value) {
  if (key == config_key) return fs::path(value).stem().string();
  const std::string name = key.substr(key.find('.') + 1);
  const auto ends_alike = [&](const Setting& setting) { return setting.key.ends_with('.' + name); };
  return (std::ranges::count_if(setting_table(), ends_alike) > 1 ? key : name) + '=' + value;
}

GivenSettings config_in(const Overrides& own) {
  return own.contains(config_key) ? GivenSettings::of_config(own.at(config_key)) : GivenSettings();
}

GivenSettings keys_in(Overrides own) {
  own.erase(config_key);
  own.erase(width_key);
  return {std::move(own)};
}

/// The first has no name, and holds what comes before the first section.
std::vector<Variant> read_sections(const std::string& file) {
  const std::map<std::string, std::string> shipped = {
#include "shipped_sweeps.inc"
  };
  std::vector<Variant> sections(1);
  std::set<std::string> names;
  const auto begin_section = [&](const std::string& name) {
    if (!names.insert(name).second) throw InputError("[{}] comes twice", name);
    sections.push_back({name});
  };
  const auto take = [&](const std::string& key, const std::string& text) {
    std::string value = without_comment(text);
    if (const fs::path beside = fs::path(file).parent_path() / value;
        key == config_key && fs::is_regular_file(beside)) {
      value = beside;
    }
    const std::string in_a_config = sections.back().name + '.' + key;
    if (std::ranges::count(setting_table(), in_a_config, &Setting::key) > 0 ||
        in_a_config.starts_with("slurm.")) {
      throw InputError(
          "this reads like a config, which goes after --config; here each section is a variant, "
          "and holds whole keys such as model.heads");
    }
    if (!sections.back().own.emplace(key, checked_value(key, value)).second) {
      throw InputError("{} is set twice", key);
    }
  };
  parse_ini(ini_text("--file", file, shipped), file, begin_section, take);
  if (sections.size() == 1) throw InputError("{} has no variant; begin each with its [name]", file);
  return sections;
}

std::vector<Variant> along(const GridAxis& axis, std::span<const Variant> variants) {
  if (variants.size() * axis.values.size() > most_variants) {
    throw InputError("the grid has more than {} variants; vary fewer keys or values", most_variants);
  }
  std::vector<Variant> points;
  for (const Variant& variant : variants) {
    if (variant.own.contains(axis.key)) {
      throw InputError("--vary {0}: the variant {1} has its {0} already", axis.key, variant.name);
    }
    for (const std::string& value : axis.values) {
      Variant& point = points.emplace_back(variant);
      point.name += (point.name.empty() ? "" : "_") + label_of(axis.key, value);
      point.own[axis.key] = value;
    }
  }
  return points;
}

/// Axes are sorted by it, so that no variant's name depends on the order of the flags.
int64_t position_in_table(const GridAxis& axis) {
  if (axis.key == width_key) return -1;
  return axis.key == config_key ? -2 : &find_setting(axis.key) - setting_table().data();
}

}  // namespace

GridAxis::GridAxis(const std::string& text) : key(boost::trim_copy(text.substr(0, text.find('=')))) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) {
    throw InputError("'{}' is not KEY=A,B,..., such as model.heads=2,4,8", text);
  }
  if (key != config_key && key != width_key && find_setting(key).placeholder.find(',') != std::string::npos) {
    throw InputError("each value of {} is a list; give them as variants in a --file", key);
  }
  std::set<std::string> seen;
  for (const std::string& given : comma_separated(text.substr(equals + 1))) {
    const std::string value = checked_value(key, given);
    if (!seen.insert(value).second) throw InputError("{} has the value {} twice", key, value);
    values.push_back(value);
  }
}

std::vector<Variant> variants_of(const std::string& file, std::span<const GridAxis> grid,
                                 const FilesAndFlags& given) {
  std::vector<Variant> variants = file.empty() ? std::vector<Variant>(2) : read_sections(file);
  const Overrides shared = variants.front().own;
  variants.erase(variants.begin());
  std::vector<GridAxis> axes(grid.begin(), grid.end());
  std::ranges::stable_sort(axes, {}, position_in_table);
  if (const auto twice = std::ranges::adjacent_find(axes, {}, &GridAxis::key); twice != axes.end()) {
    throw InputError("--vary {} is given twice; list all its values in one", twice->key);
  }
  for (const GridAxis& axis : axes) variants = along(axis, variants);

  const GivenSettings common =
      over(given.files, over(keys_in(shared), over(config_in(shared), sweep_defaults())));
  std::set<std::string> folders;
  for (Variant& variant : variants) {
    if (!folders.insert(SweepFolder::folder_name(variant.name)).second) {
      throw InputError("two variants are named {}; rename one", variant.name);
    }
    variant.settings = over(GivenSettings{given.flags}, over(config_in(variant.own), common));
    if (const auto own = variant.own.extract(width_key); own || shared.contains(width_key)) {
      if (variant.own.contains("model.d-model"))
        throw InputError("the variant {} has both a width and a model.d-model; give one", variant.name);
      const int64_t width = std::stoll(own ? own.mapped() : shared.at(width_key));
      const Overrides sizes = at_width(settings_of(variant.settings.for_a_new_model()).model, width);
      variant.settings = over(GivenSettings{sizes}, variant.settings);
      variant.own["model.d-model"] = sizes.at("model.d-model");
    }
    variant.settings = over(keys_in(variant.own), variant.settings);
  }
  return variants;
}

}  // namespace heddle
