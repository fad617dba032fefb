#include "launch/submit/submission.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cstring>

#include "launch/slurm/queue.hpp"

namespace heddle {

DeviceKind device_for(const Overrides& overrides, const SlurmSettings& slurm) {
  return wanted_device(overrides, slurm.has_gpus())
      .value_or(slurm.has_gpus() ? DeviceKind::cuda : DeviceKind::cpu);
}

Environment unseen_nodes(const Overrides& overrides, const SlurmSettings& slurm) {
  constexpr int64_t petabyte = 1'000'000'000'000'000;
  const DeviceKind device = device_for(overrides, slurm);
  return {.ranks = slurm.ranks(),
          .threads = slurm.cpus_per_rank.value_or(1),
          .hardware = {.device = device,
                       .traits = {.precision = DType::bf16, .micro_batch_tokens = 1024, .logit_rows = 64},
                       .ranks_per_host = slurm.ranks_per_node(),
                       .bytes_per_rank = petabyte}};
}

std::vector<Argument> paired(Arguments arguments) {
  std::vector<Argument> pairs;
  for (const std::string& word : arguments) {
    if (word.starts_with("--")) {
      const size_t equals = word.find('=');
      pairs.push_back({word.substr(0, equals), equals == std::string::npos ? "" : word.substr(equals + 1)});
    } else if (!pairs.empty() && pairs.back().value.empty()) {
      pairs.back().value = word;
    } else {
      pairs.push_back({"", word});
    }
  }
  return pairs;
}

std::vector<std::string> words_of(const std::string& command, std::span<const Argument> arguments) {
  std::vector<std::string> words{command};
  for (const auto& [flag, value] : arguments) words.insert(words.end(), {flag, value});
  std::erase(words, "");
  return words;
}

fs::path whole_path(const fs::path& path) {
  fs::path whole = full_path(path);
  // Links stay as typed, since their targets may have other names on other hosts. But link/.. is not the
  // link's folder.
  if (std::ranges::count(path, "..") == 0) return whole;
  const fs::path target = (fs::weakly_canonical(fs::absolute(path)) / "").parent_path();
  return fs::weakly_canonical(whole) == target ? whole : target;
}

JobFolder Submission::folder_in(const fs::path& submissions) const {
  for (const fs::path& folder : {submissions.parent_path(), submissions}) {
    if (access((nearest_existing(folder) / ".").c_str(), W_OK | X_OK) != 0)
      throw InputError("cannot write to the folder {}: {}", folder.string(), std::strerror(errno));
  }
  if (dry_run) return next_job_folder(submissions);
  std::vector<std::string> queued;
  for (const QueuedJob& job : queued_jobs(submissions)) queued.push_back(job.id);
  if (queued.empty()) return next_job_folder(submissions);
  throw InputError("job {} of {} is still queued or running; wait for it, or end it with scancel {}",
                   queued.front(), submissions.string(), fmt::join(queued, " "));
}

}  // namespace heddle
