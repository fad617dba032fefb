#include "launch/commands/open_together.hpp"

#include <fmt/ranges.h>

#include <optional>

#include "io/runs/open_model.hpp"

namespace heddle {

namespace {

/// Each rank checks some of the files. Ranks on different hosts may find different ones under one path.
StoredModel verify_together(const fs::path& path, const World& world) {
  std::optional<StoredModel> model;
  try {
    world.together([&] { model.emplace(path).verify(world.everyone().rank(), world.size()); });
  } catch (const SharedError& error) {
    if (!error.bad_input()) throw;
    throw InputError("{}", error.what());
  }
  const ModelHeader& header = model->header();
  const std::vector<std::string> seen = world.everyone().all_gather(
      fmt::format("{} {} {}", header.settings, model->steps(), std::hash<std::string>()(header.vocabulary)));
  if (const auto last = std::ranges::adjacent_find(seen, std::not_equal_to()); last != seen.end()) {
    throw SharedError(fmt::format("rank {} finds another model at {} than rank 0 does",
                                  last + 1 - seen.begin(), path.string()),
                      true);
  }
  return *model;
}

}  // namespace

StoredModel open_together(const fs::path& path, const World& world) {
  try {
    return open_model(path, {world.leads(), std::bind_front(&World::from_leader, &world),
                             [&](const fs::path& found) { return verify_together(found, world); }});
  } catch (const InputError& error) {
    throw SharedError(error.what(), true);
  }
}

}  // namespace heddle
