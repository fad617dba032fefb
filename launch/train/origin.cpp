#include "launch/train/origin.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "model/inference/open_models.hpp"

namespace heddle {

namespace {

/// The flags, with the path as `spelled`.
std::string flags_of(const TrainRequest& request, const std::function<fs::path(const fs::path&)>& spelled) {
  if (!request.init.empty()) return fmt::format("--init {:?}", spelled(request.init).string());
  if (request.from.empty()) return "random weights";
  return fmt::format("--from {:?} --skip-batches {}", spelled(request.from).string(), request.skip_batches);
}

/// The path in full, and as seen from the run: one of them survives a move.
std::array<std::string, 2> spellings_of(const TrainRequest& request) {
  const auto from_the_run = [&](const fs::path& path) {
    return full_path(path).lexically_relative(full_path(request.out));
  };
  return {flags_of(request, full_path), flags_of(request, from_the_run)};
}

void compare_with_origin_file(const TrainRequest& request, bool has_checkpoint) {
  const bool given = !request.init.empty() || !request.from.empty();
  const fs::path file = RunFolder(request.out).origin_file();
  std::array<std::string, 2> recorded{"random weights"};
  if (fs::is_regular_file(file)) {
    std::istringstream lines(read_file(file, 1 << 20));
    for (std::string& spelling : recorded) std::getline(lines, spelling);
  }
  const std::array<std::string, 2> now = spellings_of(request);
  if (given != has_checkpoint || now[0] == recorded[0] || now[1] == recorded[1]) return;
  throw InputError(
      "{} holds a run that began with {}, and not {}; {}, or choose another --out", request.out.string(),
      recorded[0], now[0],
      has_checkpoint ? "leave that out to resume it" : "it has no checkpoint yet, so give that again");
}

Checkpoint open_parent(const World& world, const fs::path& given) {
  const RunFolder run(world.from_leader([&] { return follow_folder_link(given).string(); }));
  const std::string kind = world.from_leader([&] {
    if (fs::is_regular_file(given)) {
      throw InputError("--from {}: that is a file; for a model.h5, which has no optimizer, use --init",
                       given.string());
    }
    if (!run.steps().empty()) return "run";
    if (fs::exists(run.path() / checkpoint_index_file)) return "checkpoint";
    throw InputError("--from {}: that is neither a checkpoint nor a run that has one", given.string());
  });
  return kind == "run" ? newest_checkpoint(world, run).value() : open_checkpoint(world, run.path());
}

}  // namespace

void check_origin(const World& world, const TrainRequest& request, bool has_checkpoint) {
  const std::vector<std::string> all = world.everyone().all_gather(flags_of(request, std::identity()));
  world.on_leader([&] {
    if (const auto last = std::ranges::adjacent_find(all, std::not_equal_to()); last != all.end()) {
      throw InputError("rank 0 is to begin with {}, but rank {} with {}", all[0], last + 1 - all.begin(),
                       last[1]);
    }
    compare_with_origin_file(request, has_checkpoint);
  });
}

Start start_at_origin(const World& world, const TrainRequest& request) {
  Start start;
  if (!request.init.empty()) {
    start = {Start::Kind::fine_tuned, open_together(request.init, world)};
  } else if (!request.from.empty()) {
    const auto [model, state] = open_parent(world, request.from);
    // The parent's best and milestones are not in this folder.
    start = {Start::Kind::branched, model, {state.progress, state.settings, state.fingerprint}};
  }
  if (start.model && !request.out.empty())
    start.origin = fmt::format("{}\n", fmt::join(spellings_of(request), "\n"));
  return start;
}

}  // namespace heddle
