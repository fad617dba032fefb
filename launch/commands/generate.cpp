#include <nlohmann/json.hpp>

#include "io/data/pair_table.hpp"
#include "io/text/unicode.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"

namespace heddle {

namespace {

enum class TextFormat { lines, text, jsonl };

OneOf<TextFormat> text_formats() {
  return {{{"lines", TextFormat::lines}, {"text", TextFormat::text}, {"jsonl", TextFormat::jsonl}}};
}

struct GenerateRequest {
  InferenceOptions options{{Capability::generate}};
  GenerateSettings settings;
  bool only_new = false;
  bool json = false;
  std::optional<TextFormat> format;
};

void check_prompt(const InferenceOptions& options) {
  if (!options.prompt) return;
  if (options.input != "-") throw InputError("give either --prompt or --input");
  if (options.resume) throw InputError("--resume needs an --input, and not a --prompt");
  if (utf8(code_points(*options.prompt)) != *options.prompt) throw InputError("--prompt is not valid UTF-8");
}

GenerateRequest read_generate_request(Arguments arguments, int ranks) {
  GenerateRequest request;
  CommandLine line(
      "heddle generate MODEL... [--prompt TEXT | --input FILE] [--output FILE] [--top-p X] [--seed N]",
      "Continues each prompt with a decoder-only model, and a blank one starts a text. An encoder-decoder\n"
      "answers it. It takes the likeliest token, unless a flag of sampling is given and the temperature is\n"
      "not 0.",
      "heddle generate run --prompt 'A man in a' --temperature 0.8 --top-p 0.9 --seed 7");
  line.option("prompt", "TEXT", "the one text to continue, which may have several lines",
              into(request.options.prompt));
  line.option("input", "FILE", "the lines to continue (standard input)", into(request.options.input));
  line.option("max-new-tokens", "N",
              fmt::format("the most tokens to add to a prompt ({})", request.settings.max_new_tokens),
              into(request.settings.max_new_tokens, Between<int64_t>{0, ModelConfig::most_width}));
  add_penalty_options(line, request.settings.penalties);
  line.flag("only-new", "print what is added, without the prompt", request.only_new);
  line.flag(
      "jsonl",
      "read and write a line of JSON for each text, which may then hold line ends (if --input is named so)",
      request.json);
  line.option(
      "format", "lines|text|jsonl",
      "of the output: line ends become spaces, stay, or are escaped in JSON (lines; text for --prompt, or "
      "if heddle has trained the model on line ends)",
      into(request.format, text_formats()));
  SamplingOptions sampling;
  sampling.add_to(line, "sample each token from its distribution, as the next four imply", 0);
  request.options.add_context(line);
  request.options.add_resume(line);
  request.options.parse(line, arguments, ranks, CommandLine::Times::at_least_once);

  check_prompt(request.options);
  if ((sampling.wanted || !sampling.given.empty()) && sampling.sampling.temperature > 0) {
    request.settings.sampling = sampling.sampling;
  }
  request.json |= is_named_as_json(request.options.input);
  return request;
}

TextFormat usual_format(const GenerateRequest& request, const ModelView& model) {
  if (request.json) return TextFormat::jsonl;
  return request.options.prompt || model.learned_line_ends() ? TextFormat::text : TextFormat::lines;
}

ResultSettings result_settings(const GenerateRequest& request, const Model& model) {
  const TextFormat usual = usual_format(request, model.view());
  const TextFormat format = request.format.value_or(usual);
  ResultSettings settings = search_settings(request.settings.sampling, request.settings.penalties);
  settings.insert({{"--max-new-tokens", fmt::to_string(request.settings.max_new_tokens)},
                   {"--context", fmt::to_string(model.context())},
                   {"--only-new", fmt::to_string(request.only_new)},
                   {"--jsonl", fmt::to_string(request.json)},
                   {"--format", format == usual ? "not given" : text_formats().show(format)}});
  return settings;
}

bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

/// With its line end. A lone CR in a prompt is as the user typed it, and ends no line.
std::string formatted(std::string prompt, std::string completion, TextFormat format) {
  if (format == TextFormat::jsonl) return nlohmann::json{{"text", prompt + completion}}.dump() + '\n';
  if (format == TextFormat::lines) {
    std::ranges::replace(prompt, '\n', ' ');
    std::ranges::replace_if(completion, is_line_end, ' ');
  }
  return prompt + completion + '\n';
}

void warn_of_length(const Completion& completion, int64_t number, const LineProcessor& processor,
                    int64_t context) {
  if (completion.dropped_tokens > 0) {
    processor.warn_of(number, "too long for a --context of {}, so its first {} tokens are not read", context,
                      completion.dropped_tokens);
  }
  if (completion.parts > 1)
    processor.warn_of(number, "too long for the model, so it is answered in {} parts", completion.parts);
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
  const TextFormat format = request.format.value_or(usual_format(request, model.view()));
  if (request.options.resume && format == TextFormat::text &&
      (request.json || model.view().writes_line_ends())) {
    throw SharedError(
        "--resume needs --jsonl, or --format jsonl or lines, where the outputs may have several lines", true);
  }
  processor.make_resumable(model, result_settings(request, model));

  const bool reads_json = request.json && !request.options.prompt;
  const bool shows_prompts = !request.only_new && !model.view().config.has_source();
  bool notes_line_ends = world.leads() && !request.format && format == TextFormat::lines;
  processor.process_all([&](std::span<const std::string> lines, int64_t before) {
    std::vector<std::string> prompts;
    for (const std::string& line : lines)
      prompts.push_back(reads_json ? text_in_json(line, before + std::ssize(prompts) + 1) : line);
    std::string text;
    for (int64_t i = 0; const Completion& completion : model.generate(prompts, request.settings, before)) {
      text += formatted(shows_prompts ? prompts[i] : "", completion.text, format);
      warn_of_length(completion, before + ++i, processor, model.context());
      if (std::ranges::any_of(completion.text, is_line_end) && std::exchange(notes_line_ends, false))
        note("line ends in the output are written as spaces; --format text or jsonl keeps them");
    }
    return text;
  });
  return exit_status::done;
}

}  // namespace heddle
