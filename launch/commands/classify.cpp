/// heddle classify: the likeliest label of each line.
#include "model/inference/classify.hpp"

#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"

namespace heddle {

namespace {

struct ClassifyRequest {
  InferenceOptions options{{Capability::classify}};
  int64_t top_k = 1;
  std::optional<bool> pairs;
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
  request.options.add_context(line);
  request.options.add_resume(line);
  request.options.parse(line, arguments, ranks, CommandLine::Times::required);
  return request;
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
                                   {"--pairs", fmt::to_string(pairs.value_or(true))}});
  processor.process_all([&](std::span<const std::string> lines, int64_t before) {
    Corpus examples;
    world.together([&] {
      for (const std::string& line : lines) {
        const int64_t number = before + examples.size() + 1;
        const size_t tab = pairs.value_or(true) ? line.find('\t') : std::string::npos;
        const bool has_tab = tab != std::string::npos;
        if (pairs.value_or(false) && !has_tab)
          processor.warn_of(number, "it has no tab, so it is one text and no pair");
        const TextToClassify text({line.substr(0, tab), has_tab ? line.substr(tab + 1) : ""}, view,
                                  model.context());
        if (text.is_truncated) processor.warn_of(number, "it is truncated to {} tokens", model.context());
        examples.add(text.example.pair());
      }
    });
    const std::vector<Classification> found =
        classify(model.runner(), examples, request.top_k, request.options.load.batch_tokens);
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
