#include "launch/slurm/slurm_settings.hpp"

#include <boost/algorithm/string.hpp>
#include <cmath>
#include <map>

#include "launch/options/hints.hpp"
#include "parallel/core/range.hpp"
#include "parallel/core/setting_values.hpp"

namespace heddle {

namespace {

/// sbatch knows no units, and takes a plain number for minutes.
std::string time_limit(const std::string& text) {
  const double seconds = Duration::parse(text);
  return boost::is_alpha()(text.back()) ? fmt::format("{:.0f}", std::ceil(seconds / 60)) : text;
}

void parse_gpus(SlurmSettings& slurm, const std::string& text) {
  const size_t count = text.rfind(':') + 1;
  slurm.gpus_per_node = Between{0, 1024}.parse(text.substr(count));
  slurm.gpus_are_given = true;
  slurm.gpu_type = text.substr(0, count == 0 ? 0 : count - 1);
}

std::string sbatch_option(const std::string& text) {
  const std::string option = text.starts_with("--") ? text.substr(2) : text;
  const std::string name = option.substr(0, option.find('='));
  if (name.size() < 2 || name.starts_with('-') ||
      !boost::all(name, boost::is_alnum() || boost::is_any_of("-_"))) {
    throw InputError("'{}' is not one long option of sbatch, such as mem=64G or exclusive", text);
  }
  const std::map<std::string, std::string> reserved{
      {"nodes", "use --nodes"},
      {"ntasks", "use --nodes and --ranks-per-node"},
      {"ntasks-per-node", "use --ranks-per-node"},
      {"cpus-per-task", "use --cpus-per-rank"},
      {"gpus-per-node", "use --gpus-per-node"},
      {"output", "the log is kept with the job's script"},
      {"open-mode", "every attempt adds to one log"},
      {"array", "a sweep makes its own, and other tasks would all write to one place"},
      {"wrap", "heddle writes the script"},
      {"wait", "the job starts its work once submit has ended"},
      {"test-only", "use --dry-run"},
  };
  // sbatch takes the start of a name for the name, unless that is an option too.
  const auto meant = reserved.lower_bound(name);
  if (meant != reserved.end() && meant->first.starts_with(name) && name != "gpus") {
    throw InputError("sbatch's --{} cannot be given: {}", meant->first, meant->second);
  }
  return "--" + option;
}

bool has_option(const SlurmSettings& slurm, std::string_view start) {
  return std::ranges::any_of(slurm.sbatch_options, [&](const auto& one) { return one.starts_with(start); });
}

/// Whether one of these options or variables of sbatch's own is given.
bool is_asked_of_sbatch(const SlurmSettings& slurm, std::initializer_list<const char*> options,
                        std::initializer_list<const char*> variables) {
  return std::ranges::any_of(options, [&](const char* start) { return has_option(slurm, start); }) ||
         std::ranges::any_of(variables,
                             [](const char* variable) { return std::getenv(variable) != nullptr; });
}

bool has_memory_from_sbatch(const SlurmSettings& slurm) {
  return is_asked_of_sbatch(slurm, {"--mem=", "--mem-per-", "--exclusive"},
                            {"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"});
}

template <class T, class Values>
auto sets(T SlurmSettings::*member, Values values) {
  return [=](SlurmSettings& slurm, const std::string& text) { slurm.*member = values.parse(text); };
}

}  // namespace

bool SlurmSettings::has_gpus() const {
  const auto names_gpus = [](const std::string& option) {
    return (option.starts_with("--gres=") || option.starts_with("--tres-per-task=")) &&
           boost::contains(option, "gpu");
  };
  const char* gres = std::getenv("SBATCH_GRES");
  return gpus_per_node > 0 || std::ranges::any_of(sbatch_options, names_gpus) ||
         (gres != nullptr && boost::contains(gres, "gpu")) ||
         is_asked_of_sbatch(*this, {"--gpus"},
                            {"SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_TASK"});
}

void SlurmSettings::provide(int threads, bool gpu, int64_t host_bytes) {
  // The step, the data loader, MPI's progress and NCCL's proxy each keep a thread busy.
  constexpr int cores_for_a_gpu = 4;
  // CUDA's libraries, pinned buffers, a part of the dataset, and on the leader the writing of model.h5.
  constexpr int64_t gibibytes_for_a_gpu = 8;
  if (gpu) threads = std::max(threads, cores_for_a_gpu);
  if (!cpus_per_rank && threads > 1 && !has_option(*this, "--cpus-per-gpu")) cpus_per_rank = threads;
  if (!gpu) return;
  if (!gpus_are_given && !has_gpus()) gpus_per_node = ranks_per_node();
  if (has_memory_from_sbatch(*this)) return;
  sbatch_options.push_back(
      fmt::format("--mem={}G", ranks_per_node() * (gibibytes_for_a_gpu + divide_up(host_bytes, 1 << 30))));
}

void SlurmSettings::check_tensor_groups(int tensor) const {
  if (tensor_across_nodes || nodes == 1 || ranks_per_node() % tensor == 0) return;
  throw InputError(
      "a group of parallel.tensor {} would lie on several nodes, and wait for the network in every layer; "
      "make --ranks-per-node a multiple of it, or give --tensor-across-nodes",
      tensor);
}

const std::vector<SlurmSetting>& slurm_table() {
  using S = SlurmSettings;
  using Text = const std::string&;
  static const OneOf<Launcher> launchers{{{"srun", Launcher::srun}, {"mpirun", Launcher::mpirun}}};
  static const std::vector<SlurmSetting> table{
      {"nodes", "N", "nodes to allocate (1)", sets(&S::nodes, Between{1, 1 << 16})},
      {"ranks-per-node", "N", "ranks on each node (one for each GPU, or else 1)",
       sets(&S::given_ranks_per_node, Between{1, 1024})},
      {"gpus-per-node", "[TYPE:]N", "GPUs on each node (one for each rank with --device cuda, else 0)",
       parse_gpus},
      {"cpus-per-rank", "N",
       "CPUs for each rank, as Slurm counts them (the command's --threads, at least 4 with a GPU; else the "
       "site's default)",
       sets(&S::cpus_per_rank, Between{1, 1024})},
      {"time", "T", "time limit of each attempt, such as 4h, 240 or 4:00:00 (the partition's default)",
       [](S& to, Text text) { to.time = time_limit(text); }},
      {"partition", "NAME", "Slurm partition (the site's default)", sets(&S::partition, AnyName{})},
      {"account", "NAME", "Slurm account (your default)", sets(&S::account, AnyName{})},
      {"sbatch", "NAME[=VALUE]", "any other long option of sbatch, such as mem=64G; may be repeated",
       [](S& to, Text text) { to.sbatch_options.push_back(sbatch_option(text)); }, true},
      {"setup", "LINE", "bash to run before the launcher, such as 'module load cuda'; may be repeated",
       [](S& to, Text text) { to.setup.push_back(text); }, true},
      {"launcher", launchers.placeholder(), "what starts the ranks (srun)", sets(&S::launcher, launchers)},
      {"pmi", "NAME", "for srun --mpi (pmix with Open MPI, cray_shasta with Cray's MPI, else pmi2)",
       sets(&S::pmi, AnyName{})},
      {"tensor-across-nodes", Switch::placeholder(),
       "allow a tensor-parallel group to lie on several nodes (false)",
       sets(&S::tensor_across_nodes, Switch{})},
      {"tries", "N", "give up after this many attempts in a row that save no checkpoint (5)",
       sets(&S::tries, Between{1, 1000})},
      {"at-once", "N", "the most variants of a sweep that run at a time; 0 for any number (0)",
       sets(&S::at_once, Between{0, 1 << 20})},
  };
  return table;
}

const SlurmSetting& find_slurm_setting(const std::string& name) {
  return setting_named(name, slurm_table(), &SlurmSetting::name, "slurm.");
}

void add_slurm_option(CommandLine& line, const SlurmSetting& setting, SlurmOverrides& given) {
  const auto store = [&](const std::string& value) {
    slurm_settings_of({given.emplace_back(setting.name, value)});
  };
  if (setting.placeholder == Switch::placeholder()) {
    line.option_or_flag(setting.name, setting.placeholder, Switch::show(true), setting.help, store);
  } else {
    line.option(setting.name, setting.placeholder, setting.help, store, CommandLine::Times::any);
  }
}

SlurmSettings slurm_settings_of(const SlurmOverrides& overrides) {
  SlurmSettings slurm;
  for (const auto& [name, value] : overrides) find_slurm_setting(name).parse(slurm, value);
  return slurm;
}

}  // namespace heddle
