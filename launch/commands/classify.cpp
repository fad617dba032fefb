/// heddle classify: the likeliest label of each line.
#include "model/inference/classify.hpp"

#include <nlohmann/json.hpp>

#include "io/data/pair_table.hpp"
#include "io/text/unicode.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"

namespace heddle {

namespace {

struct ClassifyRequest {
  InferenceOptions options{{Capability::classify}};
  int64_t top_k = 1;
  std::optional<bool> pairs;
  bool json = false;
};

ClassifyRequest read_classify_request(Arguments arguments, int ranks) {
  ClassifyRequest request;
  CommandLine line(
      "heddle classify MODEL [--input FILE] [--output FILE] [--top-k N]",
      "Prints for each line of text its likeliest label, a tab, and that label's probability.\n"
      "A tab in a line separates the two texts of a pair. Under mpirun the ranks share the work.",
      "echo 'A moving and funny film.' | heddle classify run");
  line.option("input", "FILE", "the texts (standard input)", into(request.options.input));
  line.option("top-k", "N", "labels on each line, each with its probability (1)",
              into(request.top_k, Between<int64_t>{1, 1 << 30}));
  line.option("pairs", Switch::placeholder(),
              "whether a line's first tab separates two texts (unless the model was trained on single ones)",
              into(request.pairs, Switch{}));
  line.flag("jsonl",
            "each line is JSON with a \"text\", and for a pair a \"text_pair\" (if --input is named so)",
            request.json);
  request.options.add_context(line);
  request.options.add_resume(line);
  request.options.parse(line, arguments, ranks, CommandLine::Times::required);
  request.json |= is_named_as_json(request.options.input);
  return request;
}

TextPair texts_in_json(const std::string& line, int64_t number) {
  const nlohmann::json row = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  return {text_in_json(line, number),
          row.contains("text_pair") ? text_in_json(row["text_pair"].dump(), number) : ""};
}

TextPair texts_in_line(const std::string& line, bool splits_at_tab) {
  const size_t tab = splits_at_tab ? line.find('\t') : std::string::npos;
  return {line.substr(0, tab), tab == std::string::npos ? "" : line.substr(tab + 1)};
}

}  // namespace

InferenceOptions read_classify(Arguments arguments, int ranks) {
  return read_classify_request(arguments, ranks).options;
}

int classify_command(Arguments arguments, const World& world) {
  const ClassifyRequest request =
      world.together([&] { return read_classify_request(arguments, world.size()); });
  LineProcessor processor(request.options, world);
  Model model = load_model(request.options, world);
  const ModelView& view = model.view();
  const std::optional<bool> pairs =
      request.pairs || !view.trained_on ? request.pairs : view.trained_on->has_second_texts;
  processor.make_resumable(model, {{"--context", fmt::to_string(model.context())},
                                   {"--top-k", fmt::to_string(request.top_k)},
                                   {"--pairs", fmt::to_string(pairs.value_or(true))},
                                   {"--jsonl", fmt::to_string(request.json)}});
  bool guesses_pairs = !pairs && !request.json;
  processor.process_all([&](std::span<const std::string> lines, int64_t before) {
    std::vector<TextPair> rows;
    for (const std::string& line : lines) {
      rows.push_back(request.json ? texts_in_json(line, before + std::ssize(rows) + 1)
                                  : texts_in_line(line, pairs.value_or(true)));
    }
    Corpus examples;
    world.together([&] {
      for (const TextPair& texts : rows) {
        const int64_t number = before + examples.size() + 1;
        const bool is_pair = !texts.target.empty();
        if (!is_pair && is_blank_line(texts.source)) {
          processor.warn_of(number, "it is blank, so its label means nothing");
        } else if (!is_pair && pairs.value_or(false)) {
          processor.warn_of(number, "it has no {}, so it is one text and no pair",
                            request.json ? "text_pair" : "tab");
        } else if (is_pair && std::exchange(guesses_pairs, false)) {
          processor.warn_of(
              number,
              "a tab separates the texts of a pair; --pairs true or false says whether that is meant");
        }
        const TextToClassify text(texts, view, model.context());
        if (text.is_truncated) processor.warn_of(number, "it is truncated to {} tokens", model.context());
        examples.add(text.example.pair());
      }
    });
    const std::vector<Classification> found =
        classify(model.runner(), examples, request.top_k, model.batch_tokens());
    std::string text;
    world.together([&] {
      for (const Classification& one : found) {
        require_finite(one.nll);
        for (const auto& [number, probability] : one.best)
          text += fmt::format("{}\t{:.6f}\t", view.config.labels[number], probability);
        text.back() = '\n';
      }
    });
    return text;
  });
  return exit_status::done;
}

}  // namespace heddle
