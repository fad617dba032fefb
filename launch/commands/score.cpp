#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/decoding.hpp"
#include "launch/commands/results.hpp"
#include "trainer/decoding/scorer.hpp"

namespace heddle {

namespace {

struct Request {
  DecodingOptions decoding{"score", {ModelKind::encoder_decoder, ModelKind::decoder}};
  fs::path sources;
  fs::path targets;
  std::string prefix;
};

Request read_request(Arguments arguments, int ranks) {
  using Times = CommandLine::Times;
  Request request;
  CommandLine line(
      "heddle score MODEL [--src FILE] --tgt FILE",
      "Prints ln P(target + EOS | source) for each pair of lines. Under mpirun the ranks share the work.\n"
      "MODEL is a model.h5, a checkpoint or a run. One of the kind decoder takes no --src.",
      "heddle score run --src test.en --tgt test.de");
  line.option("src", "FILE", "the sources", into(request.sources));
  line.option("tgt", "FILE", "their translations, line for line", into(request.targets), Times::required);
  line.option("prefix", "TEXT", "words to put before each source, as prepare did", into(request.prefix));
  request.decoding.parse(line, arguments, ranks, Times::required);
  return request;
}

void check_sources(const Request& request, const ModelConfig& model) {
  if (model.has_source() && request.sources.empty())
    throw InputError("--src is required for a model that translates");
  if (!model.has_source() && !(request.sources.empty() && request.prefix.empty())) {
    throw InputError(
        "a model of the kind decoder has no source; give its text as --tgt, with no --src or --prefix");
  }
}

/// Takes the next window out of the leader's lines.
Sentences next_sentences(const World& world, std::span<std::string>& left, const Vocabulary& vocabulary,
                         Side side) {
  const auto take = [&](std::string& line) {
    if (left.empty()) return false;
    line = std::move(left.front());
    left = left.subspan(1);
    return true;
  };
  Sentences sentences;
  for (const std::string& line : next_window(world, take)) {
    std::vector<int32_t> ids =
        side == Side::source ? vocabulary.encode(line) : vocabulary.encode_target(line);
    ids.push_back(vocabulary.eos());
    sentences.add(ids);
  }
  return sentences;
}

}  // namespace

int score_command(Arguments arguments, const World& world) {
  Request request;
  world.together([&] { request = read_request(arguments, world.size()); });
  const DecodingOptions& options = request.decoding;
  world.set_timeout(options.timeout);
  std::unique_ptr<Results> results;
  std::vector<std::string> source_lines;
  std::vector<std::string> target_lines;
  world.with_user([&] {
    results = std::make_unique<Results>(options.output, std::array{request.sources, request.targets});
    // All of it, so that files of different lengths are refused before any score is printed.
    if (!request.sources.empty()) source_lines = read_lines(request.sources, options.encoding);
    target_lines = read_lines(request.targets, options.encoding);
    for (std::string& line : source_lines) line.insert(0, request.prefix.empty() ? "" : request.prefix + ' ');
    if (request.sources.empty() || source_lines.size() == target_lines.size()) return;
    throw InputError("{} has {} lines but {} has {}; they must match line for line",
                     file_name(request.sources), source_lines.size(), file_name(request.targets),
                     target_lines.size());
  });
  const Decoder decoder(options, world);
  const ModelView& model = decoder.models.front();
  world.together([&] { check_sources(request, model.config); });
  Scorer scorer(model, options.batch_tokens);

  std::span<std::string> sources_left = source_lines;
  std::span<std::string> targets_left = target_lines;
  for (bool more = true; more;) {
    Sentences sources = next_sentences(world, sources_left, model.vocabulary, Side::source);
    const Sentences targets = next_sentences(world, targets_left, model.vocabulary, Side::target);
    while (sources.size() < targets.size()) sources.add({});
    const std::vector<double> scores = scorer.score(sources, targets);
    more = !scores.empty();
    world.with_user([&] {
      warn_of_positions(model.config, "a line has", std::max(sources.longest, targets.longest));
      std::string text;
      for (const double value : scores) text += fmt::format("{:#.7g}\n", value);
      results->write(text);
    });
  }
  return exit_status::done;
}

}  // namespace heddle
