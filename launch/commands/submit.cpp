#include "launch/commands/submit.hpp"

#include <unistd.h>

#include <cstring>
#include <deque>

#include "io/runs/status.hpp"
#include "launch/commands/commands.hpp"
#include "launch/settings/config_file.hpp"
#include "launch/slurm/queue.hpp"
#include "trainer/run/job_lock.hpp"

namespace heddle {

namespace {

using Words = std::vector<std::string>;
using JobMaker = std::optional<Order> (*)(const Submission&, const World&);

template <InferenceOptions (*read)(Arguments, int ranks)>
std::optional<Order> order_to_answer(const Submission& submission, const World& world) {
  const InferenceOptions options = read(submission.arguments, submission.slurm.ranks());
  Submission provided = submission;
  provided.slurm.provide(options.threads.value_or(1), options.load.device == DeviceKind::cuda);
  return decoding_order(options, provided, world);
}

OneOf<JobMaker> job_makers() {
  return {{{"train", training_order},
           {"translate", order_to_answer<read_translate>},
           {"sweep", sweep_order},
           {"generate", order_to_answer<read_generate>},
           {"fill", order_to_answer<read_fill>},
           {"embed", order_to_answer<read_embed>}}};
}

struct SubmitRequest : Submission {
  JobMaker make_job = nullptr;
};

/// CommandLine takes no value that starts with two dashes.
Words without_dashes_after_sbatch(Arguments arguments) {
  Words words;
  for (const std::string& word : arguments) {
    if (word.starts_with("--sbatch=--")) {
      words.insert(words.end(), {"--sbatch", word.substr(word.find('=') + 3)});
    } else if (!words.empty() && words.back() == "--sbatch" && word.starts_with("--")) {
      words.push_back(word.substr(2));
    } else {
      words.push_back(word);
    }
  }
  return words;
}

SlurmOverrides slurm_sections(const Words& configs) {
  SlurmOverrides overrides;
  for (const std::string& name : configs) {
    if (fs::is_other(name)) throw InputError("--config {}: submit needs a file, and not a pipe", name);
    std::ranges::copy(read_config(name).slurm, std::back_inserter(overrides));
  }
  return overrides;
}

SubmitRequest read_submit_request(Arguments arguments) {
  constexpr auto any = CommandLine::Times::any;
  SubmitRequest request;
  Words configs;
  SlurmOverrides flags;
  CommandLine line(
      fmt::format("heddle submit [OPTION]... -- {} [ARGUMENT]...", job_makers().placeholder()),
      "Checks a command, queues it as a Slurm job, and prints the job's id. A training job tries again until "
      "it\n"
      "is done, and a sweep is an array of such jobs, each with these nodes and this time.\n"
      "Each option but --config and --dry-run is also a key under [slurm] in any of the config files.",
      "heddle submit --nodes 2 --gpus-per-node 8 --time 4h -- train --config big --data data --out run");
  for (const SlurmSetting& setting : slurm_table()) {
    const auto store = [&](const std::string& value) {
      flags.emplace_back(setting.name, value);
      slurm_settings_of({flags.back()});
    };
    line.option(setting.name, setting.placeholder, setting.help, store, any);
  }
  line.option("config", "FILE", "an INI file, of which only [slurm] is used", into(configs), any);
  line.flag("dry-run", "print the batch script, write nothing, and ask Slurm nothing", request.dry_run);

  const auto dashes = std::ranges::find(arguments, "--");
  const Arguments own(arguments.begin(), dashes);
  const bool asks_for_help = std::ranges::count(own, "--help") + std::ranges::count(own, "-h") > 0;
  if (arguments.end() - dashes < 2 && !asks_for_help) {
    throw InputError("submit needs -- and then the command: heddle submit [OPTION]... -- {} ...",
                     job_makers().placeholder());
  }
  line.parse(without_dashes_after_sbatch(own));
  request.make_job = job_makers().parse(dashes[1]);
  request.arguments = {dashes + 2, arguments.end()};

  for (const auto& [flag, value] : paired(request.arguments)) {
    if (flag == "--config" && !value.empty()) configs.push_back(value);
  }
  SlurmOverrides overrides = slurm_sections(configs);
  overrides.insert(overrides.end(), flags.begin(), flags.end());
  request.slurm = slurm_settings_of(overrides);
  return request;
}

/// Makes nothing.
void check_could_write(const fs::path& folder) {
  if (access((nearest_existing(folder) / ".").c_str(), W_OK | X_OK) == 0) return;
  throw InputError("cannot write to the folder {}: {}", folder.string(), std::strerror(errno));
}

/// A job may start at once, and waits for the lock on its run to be released.
std::string queue_training(const Job& job, const World& world) {
  const std::span<const Job> jobs = job.tasks.empty() ? std::span(&job, 1) : job.tasks;
  std::deque<JobLock> locks;
  for (const Job& one : jobs) locks.emplace_back(world, RunFolder(one.run.value()));
  std::string id = queue(job);
  for (size_t i = 0; !locks.empty(); ++i, locks.pop_front()) {
    const RunFolder run(jobs[i].run.value());
    if (run.steps().empty()) run.write_config(jobs[i].config);
    write_status(run, {.state = Status::State::queued, .job = job.tasks.empty() ? id : task_id(id, i)});
  }
  return id;
}

std::string queue_sweep(const Job& array, const CheckedSweep& checked, const World& world) {
  const SweepFolder sweep(array.folder.path.parent_path().parent_path());
  const RunLock lock(sweep.path());
  SweepResults results = checked.publish(sweep);
  std::string id = queue_training(array, world);
  results.update();
  note("queued job {}, an array of {} variants; each has its log in its run, as slurm/log", id,
       array.tasks.size());
  return id;
}

}  // namespace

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

Words words_of(const std::string& command, std::span<const Argument> arguments) {
  Words words{command};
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

JobFolder Submission::folder_in(const fs::path& home) const {
  check_could_write(home.parent_path());
  check_could_write(home);
  if (!dry_run) refuse_if_queued(home);
  return next_job_folder(home);
}

int submit_command(Arguments arguments, const World& world) {
  if (world.size() > 1) throw SharedError("submit starts the ranks itself; run it without a launcher", true);
  const SubmitRequest request = read_submit_request(arguments);
  check_setup(request.slurm);
  const std::optional<Order> order = request.make_job(request, world);
  if (!order) return exit_status::done;
  const auto& [job, sweep] = *order;
  if (request.dry_run) {
    fmt::print("{}", batch_script(job, job.folder));
    return exit_status::done;
  }
  check_launcher(request.slurm);
  const std::string id = sweep     ? queue_sweep(job, *sweep, world)
                         : job.run ? queue_training(job, world)
                                   : queue(job);
  if (!sweep) note("queued job {}; its log will be {}", id, job.folder.log().string());
  fmt::print("{}\n", id);
  return exit_status::done;
}

}  // namespace heddle
