#include "model/backend/device_choice.hpp"

#include <fstream>
#include <map>

namespace heddle {

namespace {

bool wants_cpu(const RankDevices& rank) { return rank.wanted == DeviceKind::cpu; }
bool wants_gpu(const RankDevices& rank) { return rank.wanted == DeviceKind::cuda; }
bool has_gpu(const RankDevices& rank) { return !rank.gpus.usable.empty(); }
bool was_given_gpus(const RankDevices& rank) { return !rank.allocation.empty(); }

/// Each rank in turn takes the least used of the GPUs that it sees, and of those a near one. So it does not
/// matter whether a launcher shows it all of its host's, some, or one.
DeviceChoice assign_gpus(std::span<const RankDevices> ranks) {
  DeviceChoice choice;
  std::map<std::string, int> users;
  size_t in_use = 0;
  for (const RankDevices& rank : ranks) {
    const Gpu& gpu = *std::ranges::min_element(rank.gpus.usable, {},
                                               [&](const Gpu& g) { return std::pair(users[g.id], !g.near); });
    if (users[gpu.id]++ == 0) ++in_use;
    choice.ranks_per_gpu = std::max(choice.ranks_per_gpu, users[gpu.id]);
    choice.ordinals.push_back(gpu.ordinal);
  }
  if (choice.ranks_per_gpu > 1) {
    choice.message = fmt::format(
        "{} ranks share {} GPU{}, so they communicate through the host's memory; one rank for each GPU is "
        "faster",
        ranks.size(), in_use, in_use == 1 ? "" : "s");
  }
  return choice;
}

}  // namespace

DeviceChoice choose_devices(std::span<const RankDevices> ranks) {
  if (std::ranges::all_of(ranks, wants_cpu)) return {};
  const auto lacking = std::ranges::find_if_not(ranks, has_gpu);
  if (lacking == ranks.end()) return assign_gpus(ranks);

  const auto refuse = [](const std::string& text) { return SharedError(text, true); };
  const std::string cause = wants_cpu(*lacking) ? "--device cpu was given" : lacking->gpus.why_unusable;
  if (const auto other = std::ranges::find_if(ranks, has_gpu); other != ranks.end()) {
    throw refuse(fmt::format("rank {} has a GPU, but on rank {} {}; give every rank one, or all --device cpu",
                             other - ranks.begin(), lacking - ranks.begin(), cause));
  }
  if (std::ranges::any_of(ranks, wants_gpu)) throw refuse("--device cuda: " + cause);
  if (const auto given = std::ranges::find_if(ranks, was_given_gpus); given != ranks.end()) {
    throw refuse(fmt::format("the job was given GPUs ({}), but {}; --device cpu runs without them",
                             given->allocation, given->gpus.why_unusable));
  }
  if (std::ranges::all_of(ranks, &RankDevices::host_lacks_gpus)) return {};
  return {.message = "using the CPU, since " + cause};
}

bool has_nvidia_gpu(const std::filesystem::path& devices) {
  std::error_code absent;
  for (const std::filesystem::path& device : std::filesystem::directory_iterator(devices, absent)) {
    std::string vendor;
    std::string kind;
    std::ifstream(device / "vendor") >> vendor;
    if (vendor == "0x10de" && std::ifstream(device / "class") >> kind && kind.starts_with("0x03"))
      return true;
  }
  return false;
}

}  // namespace heddle
