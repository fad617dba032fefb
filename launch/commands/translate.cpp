#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/decoding.hpp"
#include "launch/commands/results.hpp"
#include "launch/commands/submit.hpp"
#include "trainer/decoding/translator.hpp"
#include "trainer/pages/attention_page.hpp"
#include "trainer/pages/html.hpp"

namespace heddle {

namespace {

struct Request {
  DecodingOptions decoding;
  fs::path input = "-";
  Translator::Settings translator;
  int64_t n_best = 0;
  fs::path attention;
  size_t attention_lines = 3;
  bool resume = false;
};

struct SamplingOptions {
  bool wanted = false;
  std::string stray;  ///< a flag that means nothing without it
  Sampling sampling;

  void add_to(CommandLine& line) {
    const auto option = [&](const std::string& name, auto& target, auto values, const std::string& help) {
      line.option(name, values.placeholder(), help, [this, &target, name, values](const std::string& text) {
        target = values.parse(text);
        stray = name;
      });
    };
    line.flag("sample", "draw each piece at random by its probability, and do not search", wanted);
    option("seed", sampling.seed, Between<uint64_t>{0, std::numeric_limits<uint64_t>::max()},
           "of the samples (1)");
    option("temperature", sampling.temperature, Between{0.01, 100.0},
           "below 1 favours the likelier pieces (1)");
    option("top-k", sampling.top_k, Between<int64_t>{0, 1 << 30},
           "draw among the N likeliest pieces; 0 for all (0)");
    option("top-p", sampling.top_p, Between{0.0, 1.0},
           "and among the fewest that have this share of the probability (1)");
  }
};

Request read_request(Arguments arguments, int ranks) {
  Request request;
  SearchSettings& search = request.translator.search;
  std::optional<int64_t> beam;
  std::optional<size_t> attention_lines;
  constexpr Between<int64_t> widths{1, 256};
  CommandLine line(
      "heddle translate MODEL... [--input FILE] [--output FILE] [--beam N]",
      "Translates by beam search: one line out for each line in. Under mpirun the ranks share the work.\n"
      "MODEL is a model.h5, a checkpoint or a run. Several are an ensemble, whose probabilities are "
      "averaged.",
      "heddle translate run --input test.en --output test.out.de --beam 4");
  line.option("input", "FILE", "the text to translate (standard input)", into(request.input));
  line.option("beam", "N", "hypotheses kept at each step; 1 is greedy (4, or --n-best)", into(beam, widths));
  line.option("length-penalty", "X", "scores are ln P / ((N + length) / (N + 1))^X (0.6)",
              into(search.length_penalty.alpha, Between{0.0, 10.0}));
  line.option("length-offset", "N",
              "in that formula; with 0 and a penalty of 1, ln P is divided by the length (5)",
              into(search.length_penalty.offset, Between{0.0, 1000.0}));
  line.option("n-best", "N", "print the N best of each line as: line number, tab, score, tab, text",
              into(request.n_best, widths));
  line.option("max-length", "N", "a source of more pieces is translated in parts (256)",
              into(request.translator.max_length, Between<int64_t>{1, 1 << 16}));
  line.option("extra-length", "N", "pieces that a translation may have beyond its source's (50)",
              into(search.extra_length, Between<int64_t>{0, 1 << 16}));
  line.option("attention", "FILE.html", "also draw every head's attention, for the first lines",
              into(request.attention));
  line.option("attention-lines", "N", fmt::format("so many ({})", request.attention_lines),
              into(attention_lines, Between<size_t>{1, 100}));
  SamplingOptions sampling;
  sampling.add_to(line);
  line.flag("resume", "go on after the last whole line of --output", request.resume);
  request.decoding.parse(line, arguments, ranks, CommandLine::Times::at_least_once);

  if (!sampling.wanted && !sampling.stray.empty()) throw InputError("--{} needs --sample", sampling.stray);
  if (sampling.wanted) {
    if (std::max(beam.value_or(1), request.n_best) > 1) {
      throw InputError("--sample draws one translation, so it takes no --beam or --n-best above 1");
    }
    search.sampling = sampling.sampling;
    beam = 1;
  }
  search.beam = beam.value_or(std::max(search.beam, request.n_best));
  if (request.n_best > search.beam) {
    throw InputError("--n-best {} needs a --beam at least as wide, not {}", request.n_best, search.beam);
  }
  if (attention_lines && request.attention.empty()) throw InputError("--attention-lines needs --attention");
  request.attention_lines = attention_lines.value_or(request.attention_lines);
  for (const fs::path& other : {request.input, request.decoding.output}) {
    if (request.attention.empty() || in_full(other) != in_full(request.attention)) continue;
    throw InputError("--attention {} is the input or the output too", other.string());
  }
  request.translator.batch_tokens = request.decoding.batch_tokens;
  return request;
}

std::string lines_for(const TranslatedLine& line, int64_t number, int64_t n_best) {
  if (n_best == 0) return line.best.front().text + '\n';
  std::string lines;
  for (const auto& [text, score, pieces] :
       std::span(line.best).first(std::min<size_t>(n_best, line.best.size()))) {
    lines += fmt::format("{}\t{:#.7g}\t{}\n", number, score, text);
  }
  return lines;
}

/// Adds maps until there are enough. A blank line has none, nor has one that was translated in parts.
void add_maps(std::vector<AttentionMaps>& maps, const Request& request, const ModelView& model,
              std::span<const std::string> lines, std::span<const TranslatedLine> translated) {
  for (size_t i = 0; i < lines.size() && maps.size() < request.attention_lines; ++i) {
    if (translated[i].parts != 1) continue;
    maps.push_back(
        attention_maps(model, model.vocabulary.encode(lines[i]), translated[i].best.front().pieces));
  }
}

/// Passes over the lines that the output already answers, and returns their number.
int64_t skip_answered(LineReader& reader, Results& results, const Request& request) {
  const int64_t answered = results.resume(request.n_best > 0);
  for (std::string line; reader.line_number() < answered;) {
    if (reader.next(line)) continue;
    throw InputError("--resume: {} answers {} lines, but {} has only {}", request.decoding.output.string(),
                     answered, reader.name(), reader.line_number());
  }
  if (answered > 0) note("resuming after line {}", answered);
  return answered;
}

}  // namespace

std::pair<DecodingOptions, fs::path> read_translation(Arguments arguments, int ranks) {
  const Request request = read_request(arguments, ranks);
  return {request.decoding, request.input};
}

int translate_command(Arguments arguments, const World& world) {
  Request request;
  world.together([&] { request = read_request(arguments, world.size()); });
  world.set_timeout(request.decoding.timeout);
  std::unique_ptr<Results> results;
  std::unique_ptr<LineReader> reader;
  int64_t answered = 0;
  world.with_user([&] {
    results = std::make_unique<Results>(request.decoding.output, std::array{request.input});
    if (!request.attention.empty()) check_page_path("--attention", request.attention);
    reader = std::make_unique<LineReader>(request.input, request.decoding.encoding);
    if (request.resume) answered = skip_answered(*reader, *results, request);
  });
  answered = std::stoll(world.from_leader([&] { return std::to_string(answered); }));
  const Decoder decoder(request.decoding, world);
  const ModelView& first = decoder.models.front();
  Translator translator(decoder.models, request.translator);

  std::vector<AttentionMaps> maps;
  for (bool more = true; more;) {
    const std::vector<std::string> lines = next_window(
        world, [&](std::string& line) { return reader->next(line); },
        [&](auto deadline) { return reader->ready_by(deadline); });
    const std::vector<TranslatedLine> window = translator.translate(lines, answered);
    more = !window.empty();
    int64_t number = std::exchange(answered, answered + std::ssize(window));
    world.with_user([&] {
      std::string text;
      for (const TranslatedLine& line : window) {
        text += lines_for(line, ++number, request.n_best);
        if (line.parts > 1) {
          warn("{}:{}: longer than --max-length, {} pieces, so it is translated in {} parts", reader->name(),
               number, request.translator.max_length, line.parts);
        }
      }
      results->write(text);
    });
    if (!request.attention.empty()) add_maps(maps, request, first, lines, window);
  }
  world.on_leader([&] {
    if (request.attention.empty()) return;
    const std::string title = "Attention in " + request.decoding.models.front().string();
    write_atomically(request.attention, attention_html(title, maps, first.vocabulary));
  });
  return exit_status::done;
}

}  // namespace heddle
