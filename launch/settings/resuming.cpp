#include "launch/settings/resuming.hpp"

#include <fmt/ranges.h>

namespace heddle {

Choices inherit(Choices given, Choices from_run, const Record& earlier, int ranks) {
  from_run.merge(earlier.requested());
  const Settings before = settings_of(earlier.values);
  const auto is_axis = [](const std::string& key) {
    return key == "parallel.data" || key == "parallel.tensor" || key == "parallel.pipeline";
  };
  // The axes make sense only together: one that changes sets the others free, and the cuts too.
  const bool new_layout =
      std::ranges::any_of(given,
                          [&](const auto& choice) {
                            return is_axis(choice.first) && choice.second != earlier.values.at(choice.first);
                          }) ||
      (settings_of(given).automatic_layout && !before.automatic_layout);
  for (const auto& [key, value] : from_run) {
    const bool of_layout = is_axis(key) || key == "parallel.chunks" || key == "parallel.cuts";
    const bool stale = find_setting(key).role == Setting::Role::placement &&
                       (before.run.layout.ranks() != ranks || (new_layout && of_layout));
    if (!stale) given.try_emplace(key, value);
  }
  return given;
}

std::vector<std::string> check_changes(const Record& earlier, const Record& now, bool allowed) {
  std::vector<std::string> shape;
  std::vector<std::string> result;
  bool needs_leave = false;
  const Settings settings = settings_of(earlier.values);
  for (const auto& [key, value] : now.values) {
    // A setting that the run did not record had its default.
    const std::string before = find_setting(key).show(settings);
    if (value == before) continue;
    const std::string change = fmt::format("{} was {} and is now {}", key, before, value);
    const Setting::Role role = find_setting(key).role;
    if (role == Setting::Role::shape) shape.push_back(change);
    if (role != Setting::Role::result) continue;
    result.push_back(change);
    // An automatic precision follows the hardware.
    needs_leave |= key != "train.precision" || !now.chosen.contains(key);
  }
  if (!shape.empty()) {
    throw InputError("the run holds a model of another shape: {}; choose another --out",
                     fmt::join(shape, ", "));
  }
  if (needs_leave && !allowed) {
    throw InputError(
        "resuming would change the run's result: {}; add --allow-changes, or choose another --out",
        fmt::join(result, ", "));
  }
  return result;
}

void check_agreement(std::span<const std::string> records) {
  const auto values_of_rank = [&](size_t rank) {
    return from_ini(records[rank], "a rank's settings").values;
  };
  const Choices first = values_of_rank(0);
  for (size_t rank = 1; rank < records.size(); ++rank) {
    if (records[rank] == records[0]) continue;
    for (const auto& [key, value] : values_of_rank(rank)) {
      if (key == "machine.threads" || value == first.at(key)) continue;
      throw InputError("{} is {} on rank 0 but {} on rank {}; all ranks need the same settings", key,
                       first.at(key), value, rank);
    }
  }
}

}  // namespace heddle
