#include <numeric>

#include "io/data/pair_table.hpp"
#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/decoding.hpp"
#include "launch/commands/result_writer.hpp"
#include "model/inference/scorer.hpp"
#include "model/inference/source_prefix.hpp"

namespace heddle {

namespace {

struct ScoreRequest {
  DecodingOptions decoding{"score", {ModelKind::encoder_decoder, ModelKind::decoder}};
  fs::path sources;
  fs::path targets;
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
      "MODEL is a model.h5, a checkpoint or a run. One of the kind decoder takes no --src.",
      "heddle score run --src test.en --tgt test.de");
  line.option("src", "FILE", "the sources", into(request.sources));
  line.option("tgt", "FILE", "their translations, line for line", into(request.targets), Times::required);
  add_prefix_options(line, request.prefix);
  line.flag("perplexity", "print only the perplexity of all the targets, per token", request.perplexity);
  line.flag("jsonl", "each line of --tgt is JSON, whose text may hold line ends (if it is named so)",
            request.json);
  request.decoding.parse(line, arguments, ranks, Times::required);
  request.json |= is_named_as_json(request.targets);
  if (request.sources == "-" && request.targets == "-")
    throw InputError("only one of --src and --tgt can be standard input");
  return request;
}

void check_sources(const ScoreRequest& request, const ModelConfig& model) {
  if (model.has_source() && request.sources.empty())
    throw InputError("--src is required for a model that translates");
  if (!model.has_source() && !(request.sources.empty() && request.prefix.value_or("").empty())) {
    throw InputError(
        "a model of the kind decoder has no source; give its text as --tgt, with no --src or --prefix");
  }
}

/// The two texts, line for line. Where there is no --src, each source is empty.
class PairReader {
 public:
  explicit PairReader(const ScoreRequest& request) : targets_(request.targets, request.decoding.encoding) {
    if (!request.sources.empty()) sources_.emplace(request.sources, request.decoding.encoding);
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

/// Files that can be read twice are, so that a fault in one is refused before any score is printed.
void check_files(const ScoreRequest& request) {
  for (const fs::path& path : {request.sources, request.targets}) {
    if (!path.empty() && (path == "-" || !fs::is_regular_file(path))) return;
  }
  PairReader reader(request);
  for (std::string pair; reader.next(pair);) {
  }
}

/// What the model reads of a window of lines.
struct Examples {
  Sentences sources;
  Sentences targets;
  std::vector<size_t> lines;  ///< of each example, within the window
};

/// A text that is longer than a decoder's positions is scored in parts, of which only the last has EOS.
Examples examples_of(std::span<const std::string> window, int64_t before, const ModelView& model,
                     const TaskPrefix& prefix) {
  const Vocabulary& vocabulary = model.vocabulary;
  const int64_t positions = positions_of({&model, 1});
  Examples examples;
  for (size_t line = 0; 2 * line < window.size(); ++line) {
    const int64_t number = before + static_cast<int64_t>(line) + 1;
    std::vector<int32_t> source;
    std::vector<int32_t> target = vocabulary.encode_target(window[2 * line + 1]);
    target.push_back(vocabulary.eos());
    if (model.config.has_source()) {
      const TaskPrefix::Source prefixed = prefix.apply(window[2 * line], number);
      source = prefixed.prefix;
      std::ranges::copy(vocabulary.encode(prefixed.text), std::back_inserter(source));
      source.push_back(vocabulary.eos());
      if (const int64_t longer = std::max(std::ssize(source), std::ssize(target)); longer > positions) {
        throw InputError("line {} has {} tokens, but the model has learned only {} positions; split it",
                         number, longer, positions);
      }
    }
    for (std::span<const int32_t> rest = target; !rest.empty();) {
      const std::span part = vocabulary.first_words(rest, positions);
      examples.sources.add(source);
      examples.targets.add(part);
      examples.lines.push_back(line);
      rest = rest.subspan(part.size());
    }
  }
  return examples;
}

std::string perplexity_line(double log_probability, int64_t tokens, const ScoreRequest& request) {
  if (tokens == 0) throw InputError("{} is empty: there is nothing to score", file_name(request.targets));
  const double perplexity = std::exp(-log_probability / static_cast<double>(tokens));
  if (!std::isfinite(perplexity))
    throw Error("the perplexity is not finite: the model's training had diverged");
  return fmt::format("{:#.7g}\n", perplexity);
}

}  // namespace

int score_command(Arguments arguments, const World& world) {
  ScoreRequest request;
  world.together([&] { request = read_score_request(arguments, world.size()); });
  const DecodingOptions& options = request.decoding;
  world.set_timeout(options.timeout);
  std::optional<ResultWriter> results;
  std::optional<PairReader> reader;
  world.with_user([&] {
    results.emplace(options.output, std::array{request.sources, request.targets});
    check_files(request);
    reader.emplace(request);
  });

  const Decoder decoder(options, world);
  const ModelView& model = decoder.models.front();
  world.together([&] { check_sources(request, model.config); });
  const TaskPrefix prefix = TaskPrefix::together(decoder.models, request.prefix);
  Scorer scorer(model, options.batch_tokens);
  double log_probability = 0;
  int64_t tokens = 0;
  for (int64_t before = 0;;) {
    std::vector<std::string> window = next_window(
        world, [&](std::string& pair) { return reader->next(pair); },
        [&](auto deadline) { return reader->ready_by(deadline); });
    if (window.empty()) break;
    for (int64_t i = 0; request.json && 2 * i < std::ssize(window); ++i)
      window[2 * i + 1] = text_in_json(window[2 * i + 1], before + i + 1);
    Examples examples;
    world.together([&] { examples = examples_of(window, before, model, prefix); });
    std::vector<double> scores(window.size() / 2);
    for (size_t i = 0; const double part : scorer.score(examples.sources, examples.targets))
      scores[examples.lines[i++]] += part;
    log_probability = std::accumulate(scores.begin(), scores.end(), log_probability);
    tokens += std::ssize(examples.targets.tokens);
    before += std::ssize(scores);
    if (!request.perplexity)
      world.with_user([&] { results->write(fmt::format("{:#.7g}\n", fmt::join(scores, "\n"))); });
  }
  world.with_user([&] {
    if (request.perplexity) results->write(perplexity_line(log_probability, tokens, request));
    results->finish();
  });
  return exit_status::done;
}

}  // namespace heddle
