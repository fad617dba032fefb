#include "launch/commands/inference_options.hpp"

#include "launch/settings/machine.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"

namespace heddle {

void SamplingOptions::add_to(CommandLine& line, const std::string& help, double least_temperature) {
  const auto option = [&](const std::string& name, auto& target, auto values, const std::string& text) {
    line.option(name, values.placeholder(), text, [this, &target, name, values](const std::string& value) {
      target = values.parse(value);
      given = name;
    });
  };
  line.flag("sample", help, wanted);
  option("seed", sampling.seed, Between<uint64_t>{0, std::numeric_limits<uint64_t>::max()},
         "of the samples (1)");
  option("temperature", sampling.temperature, Between{least_temperature, 100.0},
         "below 1 favours the likelier tokens (1)");
  option("top-k", sampling.top_k, Between<int64_t>{0, 1 << 30},
         "sample among the N likeliest tokens; 0 for all (0)");
  option("top-p", sampling.top_p, Between{0.0, 1.0},
         "and among the fewest that have this share of the probability (1)");
}

void add_penalty_options(CommandLine& line, Penalties& penalties) {
  constexpr Between<int64_t> lengths{0, ModelConfig::most_width};
  line.option("repetition-penalty", "X", "above 1 makes each token that the text has already less likely (1)",
              into(penalties.repetition, Between{0.01, 100.0}));
  line.option("no-repeat-ngram-size", "N", "never repeat a sequence of N tokens; 0 allows any (0)",
              into(penalties.no_repeat_ngram, lengths));
  line.option("min-new-tokens", "N", "do not end before so many tokens (0)",
              into(penalties.min_new_tokens, lengths));
}

void add_prefix_options(CommandLine& line, std::optional<std::string>& prefix) {
  const auto choose = [&prefix](const std::string& text) {
    if (prefix) throw InputError("give either --prefix or --no-prefix");
    prefix = text;
  };
  line.option("prefix", "TEXT",
              "words to put before each source that lacks them (those that the model was trained with)",
              choose);
  line.flag("no-prefix", "put none there", choose);
}

void InferenceOptions::add_resume(CommandLine& line) {
  line.flag("resume", "go on after the last whole line of --output, with the same input and flags", resume);
}

void InferenceOptions::add_context(CommandLine& line) {
  line.option("context", "N", "the most tokens that the model reads at once (its model.max-positions)",
              into(load.context, Between<int64_t>{2, ModelConfig::most_width}));
}

void InferenceOptions::parse(CommandLine& line, Arguments arguments, int ranks,
                             CommandLine::Times times_a_model) {
  constexpr Between rank_counts{1, 1 << 20};
  std::optional<int> data;
  line.positional("MODEL", into(models), times_a_model);
  line.option("output", "FILE", "where the results go (standard output)", into(output));
  line.option("encoding", "NAME", "of the text that is read (utf-8)", into(encoding));
  line.option("batch-tokens", "N|auto",
              "tokens in a batch; auto: 2048 on a CPU, and up to 16384 on a GPU (auto)",
              into(load.batch_tokens, OrAuto{Between<int64_t>{1, 1 << 20}}));
  line.option("precision", "fp32|bf16|auto", "auto: bf16 where the hardware has it (fp32)",
              into(load.precision, OrAuto{precisions()}));
  line.option("device", "cpu|cuda|auto", "auto: a GPU if there is one (auto)",
              into(load.device, OrAuto{device_kinds()}));
  line.option("threads", "N|auto", "in each rank; auto: its share of the cores (auto)",
              into(threads, OrAuto{thread_counts}));
  line.option("parallel.tensor", "N", "ranks that share one copy of the model (1)",
              into(load.layout.tensor, rank_counts));
  line.option("parallel.data", "N|auto", "copies that share the sentences; auto: the ranks left over (auto)",
              into(data, OrAuto{rank_counts}));
  line.option("parallel.timeout", "SECONDS",
              fmt::format("end the job if a rank does not answer for so long; 0: never ({:g})", timeout),
              into(timeout, timeouts));
  line.parse(arguments);

  load.layout = layout_for_ranks(ranks, {data.value_or(1), 1, load.layout.tensor}, !data);
  for (const fs::path& path : std::span(models).subspan(1)) {
    const bool is_sentence = !fs::exists(path) && path.string().find(' ') != std::string::npos;
    if (!is_sentence && (!fs::is_regular_file(path) || is_hdf5(path))) continue;
    const bool generates = load.needed == Capability::generate;
    throw InputError(
        "{} is not a model; the text to {} goes after --input, in a file, or to standard input{}",
        path.string(), generates ? "continue" : command(), generates ? ", or after --prompt" : "");
  }
  // What follows a flag that takes no value is a model.
  flags_before_paths = {""};
  for (const Help::Option& option : line.help().options) {
    if (option.placeholder.empty() || option.placeholder.starts_with("FILE"))
      flags_before_paths.insert("--" + option.name);
  }
}

Model load_model(const InferenceOptions& options, const World& world) {
  const Cores cores = survey_cores(world.host());
  start_threads(options.threads.value_or(cores.threads));
  Model model = Model::load(options.models, world, options.load);
  warn_of_idle_cores(world, cores, model.backend());
  world.set_task("decoding");
  return model;
}

}  // namespace heddle
