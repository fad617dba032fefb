#include "io/data/pair_table.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"

namespace heddle {

namespace {

struct ScoreRequest {
  InferenceOptions options{{Capability::score}};
  std::optional<std::string> prefix;
  bool perplexity = false;
  bool json = false;
};

ScoreRequest read_score_request(Arguments arguments, int ranks) {
  using Times = CommandLine::Times;
  ScoreRequest request;
  CommandLine line(
      "heddle score MODEL [--src FILE] --tgt FILE [--perplexity]",
      "Prints ln P(target + EOS | source) for each pair of lines. Under mpirun the ranks share the work.\n"
      "MODEL is a model.h5, a checkpoint or a run. A decoder-only model takes no --src.",
      "heddle score run --src test.en --tgt test.de");
  line.option("src", "FILE", "the sources", into(request.options.sources));
  line.option("tgt", "FILE", "their translations, line for line", into(request.options.input),
              Times::required);
  add_prefix_options(line, request.prefix);
  line.flag("perplexity", "print only the perplexity of all the targets, per token", request.perplexity);
  line.flag("jsonl", "each line of --tgt is JSON, whose text may hold line ends (if it is named so)",
            request.json);
  request.options.parse(line, arguments, ranks, Times::required);
  request.json |= is_named_as_json(request.options.input);
  if (request.options.sources == "-" && request.options.input == "-")
    throw InputError("only one of --src and --tgt can be standard input");
  return request;
}

void check_sources(const ScoreRequest& request, const ModelConfig& model) {
  if (model.has_source() && request.options.sources.empty())
    throw InputError("--src is required for a model that translates");
  if (!model.has_source() && !(request.options.sources.empty() && request.prefix.value_or("").empty())) {
    throw InputError("a decoder-only model has no source; give its text as --tgt, with no --src or --prefix");
  }
}

/// The two texts, line for line. Where there is no --src, each source is empty.
class PairReader {
 public:
  explicit PairReader(const ScoreRequest& request)
      : targets_(request.options.input, request.options.encoding) {
    if (!request.options.sources.empty()) sources_.emplace(request.options.sources, request.options.encoding);
  }

  /// Gives the source, an LF and the target.
  bool next(std::string& pair) {
    std::string source;
    std::string target;
    const bool has_target = targets_.next(target);
    if (sources_ && sources_->next(source) != has_target) {
      while (sources_->next(source) || targets_.next(target)) {
      }
      throw InputError("{} has {} lines but {} has {}; they must match line for line", sources_->name(),
                       sources_->line_number(), targets_.name(), targets_.line_number());
    }
    pair = source + '\n' + target;
    return has_target;
  }

  bool ready_by(std::chrono::steady_clock::time_point deadline) {
    return targets_.ready_by(deadline) && (!sources_ || sources_->ready_by(deadline));
  }

 private:
  LineReader targets_;
  std::optional<LineReader> sources_;
};

/// Files that can be read twice are, so that an error in one is refused before any score is printed.
void check_files(const ScoreRequest& request) {
  for (const fs::path& path : {request.options.sources, request.options.input}) {
    if (!path.empty() && (path == "-" || !fs::is_regular_file(path))) return;
  }
  PairReader reader(request);
  for (std::string pair; reader.next(pair);) {
  }
}

std::string perplexity_line(TextScore total, const ScoreRequest& request) {
  if (total.tokens == 0)
    throw InputError("{} is empty: there is nothing to score", file_name(request.options.input));
  const double perplexity = std::exp(-total.log_probability / static_cast<double>(total.tokens));
  if (!std::isfinite(perplexity))
    throw Error("the perplexity is not finite: the model's training had diverged");
  return fmt::format("{:#.7g}\n", perplexity);
}

}  // namespace

InferenceOptions read_score(Arguments arguments, int ranks) {
  return read_score_request(arguments, ranks).options;
}

int score_command(Arguments arguments, const World& world) {
  const ScoreRequest request = world.together([&] { return read_score_request(arguments, world.size()); });
  const InferenceOptions& options = request.options;
  world.set_timeout(options.timeout);
  std::optional<ResultWriter> results;
  std::optional<PairReader> reader;
  world.with_user([&] {
    results.emplace(options.output, std::array{request.options.sources, request.options.input});
    check_files(request);
    reader.emplace(request);
  });

  Model model = load_model(options, world);
  world.together([&] { check_sources(request, model.view().config); });
  model.check_prefix(request.prefix);
  TextScore total;
  for (int64_t before = 0;;) {
    const std::vector<std::string> window = next_window(
        world, [&](std::string& pair) { return reader->next(pair); },
        [&](auto deadline) { return reader->ready_by(deadline); });
    if (window.empty()) break;
    std::vector<TextPair> pairs;
    for (size_t i = 0; i < window.size(); i += 2) {
      const int64_t number = before + std::ssize(pairs) + 1;
      pairs.push_back({window[i], request.json ? text_in_json(window[i + 1], number) : window[i + 1]});
    }
    std::string text;
    for (const auto [log_probability, tokens] : model.score(pairs, request.prefix, before)) {
      total = {total.log_probability + log_probability, total.tokens + tokens};
      text += fmt::format("{:#.7g}\n", log_probability);
    }
    before += std::ssize(pairs);
    if (!request.perplexity) world.with_user([&] { results->write(text); });
  }
  world.with_user([&] {
    if (request.perplexity) results->write(perplexity_line(total, request));
    results->finish();
  });
  return exit_status::done;
}

}  // namespace heddle
