#include <fmt/ranges.h>

#include <deque>

#include "io/runs/status.hpp"
#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/inference_options.hpp"
#include "launch/commands/prepare_options.hpp"
#include "launch/commands/result_writer.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/settings/config_file.hpp"
#include "launch/slurm/programs.hpp"
#include "launch/slurm/queue.hpp"
#include "launch/submit/submission.hpp"
#include "trainer/run/job_lock.hpp"

namespace heddle {

namespace {

using JobMaker = std::optional<PreparedJob> (*)(const Submission&, const World&);

bool is_a_stream(const fs::path& path) { return path == "-" || fs::is_other(path); }

template <InferenceOptions (*read)(Arguments, int ranks)>
std::optional<PreparedJob> prepare_inference(const Submission& submission, const World& world) {
  const InferenceOptions options = read(submission.arguments, submission.slurm.ranks());
  std::vector<fs::path> inputs{options.input};
  if (!options.sources.empty()) inputs.push_back(options.sources);
  if (options.output == "-" || std::ranges::any_of(inputs, is_a_stream)) {
    throw InputError("a job has no standard streams or pipes; give {} files to read, and an --output file",
                     options.command());
  }
  const ResultWriter writable(options.output, inputs);
  for (const fs::path& input : inputs) {
    LineReader reader(input, options.encoding);
    for (std::string line; reader.next(line);) {
    }
  }
  submission.slurm.check_tensor_groups(options.load.layout.tensor);
  const DeviceKind wanted =
      options.load.device.value_or(submission.slurm.has_gpus() ? DeviceKind::cuda : DeviceKind::cpu);
  const auto device = usable_device(
      open_models(options.models, options.load.needed, options.load.layout.tensor, world), wanted);

  std::vector<Argument> for_the_job = paired(submission.arguments);
  for (auto& [flag, value] : for_the_job) {
    if (options.flags_before_paths.contains(flag) && !value.empty()) value = whole_path(value);
  }
  const fs::path output = whole_path(options.output);
  SlurmSettings slurm = submission.slurm;
  slurm.provide(options.threads.value_or(1), device == DeviceKind::cuda);
  return PreparedJob{{.name = "heddle-" + output.filename().string(),
                      .slurm = slurm,
                      .folder = submission.folder_in(output.string() + ".slurm"),
                      .arguments = words_of(options.command(), for_the_job)}};
}

/// It runs where it was submitted, so its paths stay as they are.
std::optional<PreparedJob> prepare_dataset_job(const Submission& submission, const World& /*world*/) {
  const PrepareOptions options = read_prepare_options(submission.arguments);
  SlurmSettings slurm = submission.slurm;
  if (slurm.ranks() > 1)
    throw InputError("prepare is one process; give it --nodes 1, --ranks-per-node 1 and --cpus-per-rank N");
  for (const fs::path& input : options.inputs()) {
    if (is_a_stream(input))
      throw InputError("a job has no standard streams or pipes; give prepare a file for {}", input.string());
    if (!fs::exists(input)) throw InputError("{} does not exist", input.string());
  }
  check_output_path("--out", options.out, OutputKind::stored);
  slurm.provide(options.threads.value_or(1), false);
  const fs::path out = whole_path(options.out);
  Words arguments{"prepare"};
  arguments.insert(arguments.end(), submission.arguments.begin(), submission.arguments.end());
  return PreparedJob{{.name = "heddle-" + out.filename().string(),
                      .slurm = slurm,
                      .folder = submission.folder_in(out.string() + ".slurm"),
                      .arguments = arguments}};
}

OneOf<JobMaker> job_makers() {
  return {{{"train", prepare_training},
           {"translate", prepare_inference<read_translate>},
           {"sweep", prepare_sweep},
           {"generate", prepare_inference<read_generate>},
           {"fill", prepare_inference<read_fill>},
           {"embed", prepare_inference<read_embed>},
           {"classify", prepare_inference<read_classify>},
           {"score", prepare_inference<read_score>},
           {"prepare", prepare_dataset_job}}};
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
  for (const SlurmSetting& setting : slurm_table()) add_slurm_option(line, setting, flags);
  line.option("config", "FILE", "an INI file, of which only [slurm] is used", into(configs), any);
  line.flag("dry-run",
            "print the batch script, and a run's settings and forecast; write nothing, and ask Slurm nothing",
            request.dry_run);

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
  SlurmOverrides overrides;
  for (const std::string& name : configs) {
    if (fs::is_other(name)) throw InputError("--config {}: submit needs a file, and not a pipe", name);
    std::ranges::copy(read_config(name).slurm, std::back_inserter(overrides));
  }
  overrides.insert(overrides.end(), flags.begin(), flags.end());
  request.slurm = slurm_settings_of(overrides);
  return request;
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

std::string queue_array(const Job& array, const World& world) {
  std::string id = queue_training(array, world);
  note("queued job {}, an array of {} variants; each has its log in its run, as slurm/log", id,
       array.tasks.size());
  return id;
}

/// In addition to any dependency of the user's. sbatch takes the last that it is given.
void wait_for(const std::string& id, Words& sbatch_options) {
  std::string option = "--dependency=";
  for (const std::string& given : sbatch_options) {
    if (given.starts_with("--dependency=") && given.find('?') == std::string::npos) option = given + ',';
  }
  sbatch_options.push_back(option + "afterany:" + id);
}

/// Returns the arrays' ids, one on each line.
std::string queue_sweep(const PreparedJob& prepared, const World& world) {
  const SweepFolder sweep(prepared.job.folder.path.parent_path().parent_path());
  const RunLock lock(sweep.path());
  SweepResults results = prepared.sweep.value().publish(sweep);
  Words ids{queue_array(prepared.job, world)};
  for (Job array : prepared.later_arrays) {
    array.folder = next_job_folder(sweep.submissions());
    wait_for(ids.back(), array.slurm.sbatch_options);
    ids.push_back(queue_array(array, world));
  }
  results.update();
  return fmt::format("{}", fmt::join(ids, "\n"));
}

}  // namespace

int submit_command(Arguments arguments, const World& world) {
  if (world.size() > 1) throw SharedError("submit starts the ranks itself; run it without a launcher", true);
  const SubmitRequest request = read_submit_request(arguments);
  check_setup(request.slurm);
  const std::optional<PreparedJob> prepared = request.make_job(request, world);
  if (!prepared) return exit_status::done;
  const auto& [job, sweep, later_arrays] = *prepared;
  if (request.dry_run) {
    fmt::print("{}", batch_script(job, job.folder));
    return exit_status::done;
  }
  check_launcher(request.slurm);
  const std::string id = sweep     ? queue_sweep(*prepared, world)
                         : job.run ? queue_training(job, world)
                                   : queue(job);
  if (!sweep) note("queued job {}; its log will be {}", id, job.folder.log().string());
  fmt::print("{}\n", id);
  return exit_status::done;
}

}  // namespace heddle
