#include <nlohmann/json.hpp>

#include "io/data/pair_table.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"

namespace heddle {

namespace {

struct GenerateRequest {
  InferenceOptions options{{Capability::generate}};
  GenerateSettings settings;
  bool only_new = false;
  bool json = false;
};

GenerateRequest read_generate_request(Arguments arguments, int ranks) {
  GenerateRequest request;
  CommandLine line(
      "heddle generate MODEL... [--input FILE] [--output FILE] [--temperature X] [--top-p X] [--seed N]",
      "Continues each line with a decoder-only model, and a blank one starts a text. It takes the\n"
      "likeliest token, unless a flag of sampling is given and the temperature is not 0. Each output is one\n"
      "line, unless the model has learned line ends.",
      "echo 'A man in a' | heddle generate run --temperature 0.8 --top-p 0.9 --seed 7");
  line.option("input", "FILE", "the lines to continue (standard input)", into(request.options.input));
  line.option("max-new-tokens", "N",
              fmt::format("the most tokens to add to a line ({})", request.settings.max_new_tokens),
              into(request.settings.max_new_tokens, Between<int64_t>{0, ModelConfig::most_width}));
  line.flag("only-new", "print what is added, without the line", request.only_new);
  line.flag(
      "jsonl",
      "read and write a line of JSON for each text, which may then hold line ends (if --input is named so)",
      request.json);
  SamplingOptions sampling;
  sampling.add_to(line, "sample each token from its distribution, as the next four imply", 0);
  request.options.add_context(line);
  request.options.add_resume(line);
  request.options.parse(line, arguments, ranks, CommandLine::Times::at_least_once);

  if ((sampling.wanted || !sampling.given.empty()) && sampling.sampling.temperature > 0) {
    request.settings.sampling = sampling.sampling;
  }
  request.json |= is_named_as_json(request.options.input);
  return request;
}

ResultSettings result_settings(const GenerateRequest& request, int64_t context) {
  ResultSettings settings = sampling_settings(request.settings.sampling);
  settings.insert({{"--max-new-tokens", fmt::to_string(request.settings.max_new_tokens)},
                   {"--context", fmt::to_string(context)},
                   {"--only-new", fmt::to_string(request.only_new)},
                   {"--jsonl", fmt::to_string(request.json)}});
  return settings;
}

}  // namespace

InferenceOptions read_generate(Arguments arguments, int ranks) {
  return read_generate_request(arguments, ranks).options;
}

int generate_command(Arguments arguments, const World& world) {
  const GenerateRequest request =
      world.together([&] { return read_generate_request(arguments, world.size()); });
  LineProcessor processor(request.options, world);
  Model model = load_model(request.options, world);
  if (request.options.resume && !request.json && model.view().writes_line_ends()) {
    throw SharedError("--resume needs --jsonl with this model, whose outputs may have several lines", true);
  }
  processor.make_resumable(model, result_settings(request, model.context()));

  processor.process_all([&](std::span<const std::string> lines, int64_t before) {
    std::vector<std::string> prompts;
    for (const std::string& line : lines)
      prompts.push_back(request.json ? text_in_json(line, before + std::ssize(prompts) + 1) : line);
    const std::vector<Completion> completions = model.generate(prompts, request.settings, before);
    std::string text;
    for (int64_t i = 0; i < std::ssize(lines); ++i) {
      const std::string result = (request.only_new ? "" : prompts[i]) + completions[i].text;
      text += (request.json ? nlohmann::json{{"text", result}}.dump() : result) + '\n';
      if (completions[i].dropped_tokens == 0) continue;
      processor.warn_of(before + i + 1, "too long for a --context of {}, so its first {} tokens are not read",
                        model.context(), completions[i].dropped_tokens);
    }
    return text;
  });
  return exit_status::done;
}

}  // namespace heddle
