#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"
#include "launch/outputs/output_path.hpp"
#include "launch/reports/attention_page.hpp"

namespace heddle {

namespace {

struct TranslateRequest {
  InferenceOptions options{{Capability::translate}};
  TranslateSettings settings;
  int64_t n_best = 0;
  fs::path attention;
  size_t attention_lines = 3;
};

TranslateRequest read_translate_request(Arguments arguments, int ranks) {
  TranslateRequest request;
  SearchSettings& search = request.settings.search;
  std::optional<int64_t> beam;
  std::optional<size_t> attention_lines;
  constexpr Between<int64_t> widths{1, 256};
  CommandLine line(
      "heddle translate MODEL... [--input FILE] [--output FILE] [--beam N]",
      "Translates by beam search: one line out for each line in. Under mpirun the ranks share the work.\n"
      "MODEL is a model.h5, a checkpoint or a run. Several are an ensemble, whose probabilities are "
      "averaged.",
      "heddle translate run --input test.en --output test.out.de --beam 4");
  line.option("input", "FILE", "the text to translate (standard input)", into(request.options.input));
  add_prefix_options(line, request.settings.prefix);
  line.option("beam", "N", "hypotheses kept at each step; 1 is greedy (4, or --n-best)", into(beam, widths));
  line.option("length-penalty", "X", "scores are ln P / ((N + length) / (N + 1))^X (0.6)",
              into(search.length_penalty.alpha, Between{0.0, 10.0}));
  line.option("length-offset", "N",
              "in that formula; with 0 and a penalty of 1, ln P is divided by the length (5)",
              into(search.length_penalty.offset, Between{0.0, 1000.0}));
  line.option("n-best", "N", "print the N best of each line as: line number, tab, score, tab, text",
              into(request.n_best, widths));
  line.option("max-length", "N", "a source of more tokens is translated in parts (256; imported models 4096)",
              into(request.settings.max_length, Between<int64_t>{1, 1 << 16}));
  line.flag("no-split", "do not split a long line into its sentences",
            [&](const std::string&) { request.settings.splits_sentences = false; });
  line.option("extra-length", "N",
              "tokens that a translation may have beyond its source's (50, or as the training pairs need)",
              into(request.settings.extra_length, Between<int64_t>{0, 1 << 16}));
  line.option("max-new-tokens", "N", "the most tokens in a translation, in place of --extra-length",
              into(request.settings.max_new_tokens, Between<int64_t>{1, 1 << 16}));
  add_penalty_options(line, search.penalties);
  line.option("attention", "FILE.html", "also draw every head's attention, for the first lines",
              into(request.attention));
  line.option("attention-lines", "N", fmt::format("so many ({})", request.attention_lines),
              into(attention_lines, Between<size_t>{1, 100}));
  SamplingOptions sampling;
  sampling.add_to(line, "sample each token from its distribution, and do not search", 0.01);
  request.options.add_resume(line);
  request.options.parse(line, arguments, ranks, CommandLine::Times::at_least_once);

  if (!sampling.wanted && !sampling.given.empty()) throw InputError("--{} needs --sample", sampling.given);
  if (sampling.wanted) {
    if (std::max(beam.value_or(1), request.n_best) > 1) {
      throw InputError("--sample gives one translation, so it takes no --beam or --n-best above 1");
    }
    search.sampling = sampling.sampling;
    beam = 1;
  }
  search.beam = beam.value_or(std::max(search.beam, request.n_best));
  if (request.n_best > search.beam) {
    throw InputError("--n-best {} needs a --beam at least as wide, not {}", request.n_best, search.beam);
  }
  if (request.settings.max_new_tokens && request.settings.extra_length)
    throw InputError("give either --max-new-tokens or --extra-length");
  if (attention_lines && request.attention.empty()) throw InputError("--attention-lines needs --attention");
  request.attention_lines = attention_lines.value_or(request.attention_lines);
  for (const fs::path& other : {request.options.input, request.options.output}) {
    if (request.attention.empty() || full_path(other) != full_path(request.attention)) continue;
    throw InputError("--attention {} is the input or the output too", other.string());
  }
  return request;
}

ResultSettings result_settings(const TranslateRequest& request, const Model& model) {
  const TranslateSettings& given = request.settings;
  const SearchSettings& search = given.search;
  ResultSettings settings = search_settings(search.sampling, search.penalties);
  settings.insert(
      {{"--beam", fmt::to_string(search.beam)},
       {"--n-best", fmt::to_string(request.n_best)},
       {"--length-penalty", fmt::to_string(search.length_penalty.alpha)},
       {"--length-offset", fmt::to_string(search.length_penalty.offset)},
       {"--max-length", fmt::to_string(given.max_length.value_or(model.usual_max_length()))},
       {"--no-split", fmt::to_string(!given.splits_sentences)},
       {"--extra-length", given.extra_length ? fmt::to_string(*given.extra_length) : "not given"},
       {"--max-new-tokens", given.max_new_tokens ? fmt::to_string(*given.max_new_tokens) : "not given"},
       {"--prefix", given.prefix ? fmt::format("{:?}", *given.prefix) : "not given"}});
  return settings;
}

std::string lines_for(const TranslatedLine& line, int64_t number, int64_t n_best) {
  if (n_best == 0) return line.best.front().text + '\n';
  std::string lines;
  for (const Hypothesis& one : std::span(line.best).first(std::min<size_t>(n_best, line.best.size()))) {
    lines += fmt::format("{}\t{:#.7g}\t{}\n", number, one.score, one.text);
  }
  return lines;
}

/// Adds maps until there are enough. A blank line has none, nor has one that was translated in parts.
void add_maps(std::vector<AttentionMaps>& maps, const TranslateRequest& request, Model& model,
              std::span<const TranslatedLine> translated) {
  for (const auto& [best, parts] : translated) {
    if (parts.sources.size() != 1 || maps.size() == request.attention_lines) continue;
    maps.push_back(attention_maps(model.runner(), parts.sources.front(), best.front().tokens));
  }
}

}  // namespace

InferenceOptions read_translate(Arguments arguments, int ranks) {
  return read_translate_request(arguments, ranks).options;
}

int translate_command(Arguments arguments, const World& world) {
  const TranslateRequest request =
      world.together([&] { return read_translate_request(arguments, world.size()); });
  LineProcessor processor(request.options, world, request.n_best > 0);
  world.on_leader([&] {
    if (request.attention.empty()) return;
    check_output_path("--attention", request.attention, OutputKind::page, std::array{request.options.input});
    make_writable_folder(fs::absolute(request.attention).parent_path());
  });
  Model model = load_model(request.options, world);
  model.check_prefix(request.settings.prefix);
  if (!request.attention.empty() && !model.view().config.has_attention())
    throw SharedError(
        "--attention draws the first model, and model.block lstm has none; --config rnn-attention has", true);
  processor.make_resumable(model, result_settings(request, model));

  std::vector<AttentionMaps> maps;
  processor.process_all([&](std::span<const std::string> lines, int64_t number) {
    const std::vector<TranslatedLine> window = model.translate(lines, request.settings, number);
    std::string text;
    for (const TranslatedLine& line : window) {
      text += lines_for(line, ++number, request.n_best);
      if (line.parts.cuts_a_sentence) {
        processor.warn_of(
            number,
            "longer than --max-length or the model's positions allow, so it is translated in {} parts",
            line.parts.sources.size());
      }
      if (line.best.front().truncated)
        processor.warn_of(number, "its translation has reached the length limit, and may be cut short");
    }
    if (!request.attention.empty()) add_maps(maps, request, model, window);
    return text;
  });
  world.on_leader([&] {
    if (request.attention.empty()) return;
    const std::string title = "Attention in " + request.options.models.front().string();
    write_atomically(request.attention, attention_html(title, maps, model.view().vocabulary));
  });
  return exit_status::done;
}

}  // namespace heddle
