#include "launch/experiments/sweep_folder.hpp"

#include <nlohmann/json.hpp>

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SweepList::Entry, name, own, settings, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SweepList, vocabulary, variants)

std::string SweepFolder::folder_name(const std::string& variant) {
  constexpr size_t longest = 255;
  // With one of the last three, the sweep would pass for a run.
  const std::set<std::string> taken{"sweep.json",  "results.csv", "slurm",
                                    "checkpoints", "config.ini",  "model.h5"};
  std::string name;
  for (const unsigned char letter : variant) {
    const bool opens_badly = name.empty() && (letter == '.' || taken.contains(variant));
    const bool is_plain = !opens_badly && letter != '/' && letter != '%' && letter >= ' ';
    name += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  if (name.size() > longest) {
    throw InputError(
        "the variant {:.60}... has a name too long for a folder; give it a shorter one in a --file", variant);
  }
  return name;
}

void SweepFolder::check_is_free() const {
  if (RunFolder(path_).exists()) {
    throw InputError("{} is a run, and a sweep needs a folder of its own; choose another --out",
                     path_.string());
  }
  if (exists()) {
    read();
  } else if (fs::exists(results_file())) {
    throw InputError("{} was not written by heddle, and the sweep would replace it; choose another --out",
                     results_file().string());
  }
}

SweepList SweepFolder::read() const {
  try {
    SweepList list = nlohmann::json::parse(read_file(list_file(), int64_t{1} << 30));
    const fs::file_time_type written = fs::last_write_time(list_file());
    for (SweepList::Entry& entry : list.variants) entry.failed_at = written;
    return list;
  } catch (const nlohmann::json::exception& error) {
    throw InputError(
        "{} is damaged, or not heddle's; move it and results.csv away, and run the sweep again: {:.200}",
        list_file().string(), error.what());
  }
}

void SweepFolder::write(const SweepList& list) const {
  // A failure may name a path, which need not be UTF-8.
  write_atomically(list_file(),
                   nlohmann::json(list).dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace heddle
