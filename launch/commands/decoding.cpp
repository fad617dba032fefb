#include "launch/commands/decoding.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <sstream>

#include "io/text/unicode.hpp"
#include "launch/commands/open_together.hpp"
#include "launch/settings/machine.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"

namespace heddle {

namespace {

Backend start_backend(const DecodingOptions& options, const World& world) {
  const Cores cores = survey_cores(world.host());
  start_threads(options.threads.value_or(cores.threads));
  Backend backend = open_backend(options.device, world);
  warn_of_idle_cores(world, cores, backend);
  return backend;
}

void require_kind(const StoredModel& model, const DecodingOptions& options) {
  const ModelConfig config = config_from_json_text(model.header().settings, model.path());
  if (std::ranges::count(options.kinds, config.kind) > 0) return;
  throw InputError("{} holds a model of the kind {}, which {} cannot use; it is for heddle {}",
                   model.path().string(), name_of(config.kind), options.command,
                   config.has_source()                 ? "translate"
                   : config.kind == ModelKind::decoder ? "generate"
                                                       : "fill and embed");
}

}  // namespace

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
         "below 1 favours the likelier pieces (1)");
  option("top-k", sampling.top_k, Between<int64_t>{0, 1 << 30},
         "draw among the N likeliest pieces; 0 for all (0)");
  option("top-p", sampling.top_p, Between{0.0, 1.0},
         "and among the fewest that have this share of the probability (1)");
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

void DecodingOptions::add_resume(CommandLine& line) {
  line.flag("resume", "go on after the last whole line of --output, with the same input and flags", resume);
}

void DecodingOptions::add_context(CommandLine& line) {
  line.option("context", "N", "the most tokens that the model reads at once (its model.max-positions)",
              into(context, Between<int64_t>{2, ModelConfig::most_width}));
}

void DecodingOptions::parse(CommandLine& line, Arguments arguments, int ranks,
                            CommandLine::Times times_a_model) {
  constexpr Between rank_counts{1, 1 << 20};
  std::optional<int> data;
  line.positional("MODEL", into(models), times_a_model);
  line.option("output", "FILE", "where the results go (standard output)", into(output));
  line.option("encoding", "NAME", "of the text that is read (utf-8)", into(encoding));
  line.option("batch-tokens", "N", fmt::format("tokens in a batch ({})", batch_tokens),
              into(batch_tokens, Between<int64_t>{1, 1 << 20}));
  line.option("precision", "fp32|bf16|auto", "auto: bf16 where the hardware has it (fp32)",
              into(precision, OrAuto{precisions()}));
  line.option("device", "cpu|cuda|auto", "auto: a GPU if there is one (auto)",
              into(device, OrAuto{device_kinds()}));
  line.option("threads", "N|auto", "in each rank; auto: its share of the cores (auto)",
              into(threads, OrAuto{thread_counts}));
  line.option("parallel.tensor", "N", "ranks that share one copy of the model (1)",
              into(layout.tensor, rank_counts));
  line.option("parallel.data", "N|auto", "copies that share the sentences; auto: the ranks left over (auto)",
              into(data, OrAuto{rank_counts}));
  line.option("parallel.timeout", "SECONDS",
              fmt::format("end the job if a rank does not answer for so long; 0: never ({:g})", timeout),
              into(timeout, timeouts));
  line.parse(arguments);

  layout = filling(ranks, {data.value_or(1), 1, layout.tensor}, !data);
  // What follows a flag that takes no value is a model.
  flags_before_paths = {""};
  for (const Help::Option& option : line.help().options) {
    if (option.placeholder.empty() || option.placeholder.starts_with("FILE"))
      flags_before_paths.insert("--" + option.name);
  }
}

std::vector<StoredModel> open_models(const DecodingOptions& options, const World& world) {
  std::vector<StoredModel> models;
  for (const fs::path& path : options.models) {
    world.together([&] {
      const bool is_sentence = !fs::exists(path) && path.string().find(' ') != std::string::npos;
      if (models.empty() || !(is_sentence || (fs::is_regular_file(path) && !is_hdf5(path)))) return;
      throw InputError(
          "{} is not a model; the text to {} goes after --input, in a file, or to standard input",
          path.string(), options.command == "generate" ? "continue" : options.command);
    });
    models.push_back(open_together(path, world));
  }
  world.together([&] {
    for (const StoredModel& model : models) require_kind(model, options);
    if (models.size() == 1) return;
    const Vocabulary first(models.front().header().vocabulary, models.front().path());
    for (const StoredModel& other : std::span(models).subspan(1)) {
      if (Vocabulary(other.header().vocabulary, other.path()).same_tokens(first)) continue;
      throw InputError(
          "{} has another vocabulary than {}, and an ensemble needs one; prepare its data with --vocab",
          other.path().string(), models.front().path().string());
    }
  });
  return models;
}

Decoder::Decoder(const DecodingOptions& options, const World& world)
    : backend(start_backend(options, world)), stored(open_models(options, world)) {
  const DType precision = options.precision.value_or(backend.kernels->preferences().precision);
  for (const StoredModel& model : stored) {
    models.push_back(loaded.emplace_back(model, world, options.layout, backend, precision).view());
  }
  if (options.context > positions_of(models)) {
    throw SharedError(fmt::format("--context is {}, but the model has learned only {} positions",
                                  *options.context, positions_of(models)),
                      true);
  }
  world.set_task("decoding");
}

std::string text_in_json(const std::string& line, int64_t number) {
  if (is_blank_line(line)) return "";
  nlohmann::json value = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  for (const char* key : {"prompt", "text"}) {
    if (value.contains(key)) value = nlohmann::json(value[key]);
  }
  if (value.is_string()) return value;
  throw SharedError(fmt::format(R"(line {} is neither a JSON string nor an object with a "text")", number),
                    true);
}

std::vector<std::string> next_window(
    const World& world, const std::function<bool(std::string&)>& next,
    const std::function<bool(std::chrono::steady_clock::time_point)>& ready) {
  constexpr size_t window_lines = 4096;
  constexpr std::chrono::milliseconds patience{20};
  std::string lines;
  world.with_user([&] {
    std::string line;
    if (!next(line)) return;
    lines = line + '\n';
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (size_t count = 1; count < window_lines && (!ready || ready(deadline)) && next(line); ++count)
      lines += line + '\n';
  });
  std::istringstream text(world.from_leader([&] { return std::move(lines); }));
  std::vector<std::string> window;
  for (std::string line; std::getline(text, line);) window.push_back(line);
  return window;
}

}  // namespace heddle
