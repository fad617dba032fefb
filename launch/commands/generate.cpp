#include <nlohmann/json.hpp>

#include "io/data/pair_table.hpp"
#include "launch/commands/answer_stream.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/submit.hpp"
#include "model/inference/generator.hpp"

namespace heddle {

namespace {

struct GenerateRequest {
  DecodingOptions decoding{"generate", {ModelKind::decoder}};
  Generator::Settings generator;
  bool only_new = false;
  bool json = false;
};

GenerateRequest read_generate_request(Arguments arguments, int ranks) {
  GenerateRequest request;
  CommandLine line(
      "heddle generate MODEL... [--input FILE] [--output FILE] [--temperature X] [--top-p X] [--seed N]",
      "Continues each line with a model of the kind decoder, and a blank one starts a text. It takes the\n"
      "likeliest piece, unless a flag of sampling is given and the temperature is not 0. Each answer is one\n"
      "line, unless the model has learned line ends.",
      "echo 'A man in a' | heddle generate run --temperature 0.8 --top-p 0.9 --seed 7");
  line.option("input", "FILE", "the lines to continue (standard input)", into(request.decoding.input));
  line.option("max-new-tokens", "N",
              fmt::format("the most pieces to add to a line ({})", request.generator.new_tokens),
              into(request.generator.new_tokens, Between<int64_t>{0, ModelConfig::most_width}));
  line.flag("only-new", "print what is added, without the line", request.only_new);
  line.flag(
      "jsonl",
      "read and write a line of JSON for each text, which may then hold line ends (if --input is named so)",
      request.json);
  SamplingOptions sampling;
  sampling.add_to(line, "draw each piece at random by its probability, as the next four imply", 0);
  request.decoding.add_context(line);
  request.decoding.add_resume(line);
  request.decoding.parse(line, arguments, ranks, CommandLine::Times::at_least_once);

  if ((sampling.wanted || !sampling.given.empty()) && sampling.sampling.temperature > 0) {
    request.generator.sampling = sampling.sampling;
  }
  request.json |= is_named_as_json(request.decoding.input);
  request.generator.batch_tokens = request.decoding.batch_tokens;
  return request;
}

ResultSettings result_settings(const GenerateRequest& request) {
  ResultSettings settings = sampling_settings(request.generator.sampling);
  settings.insert({{"--max-new-tokens", fmt::to_string(request.generator.new_tokens)},
                   {"--context", fmt::to_string(request.generator.context)},
                   {"--only-new", fmt::to_string(request.only_new)},
                   {"--jsonl", fmt::to_string(request.json)}});
  return settings;
}

}  // namespace

DecodingOptions read_generate(Arguments arguments, int ranks) {
  return read_generate_request(arguments, ranks).decoding;
}

int generate_command(Arguments arguments, const World& world) {
  GenerateRequest request;
  world.together([&] { request = read_generate_request(arguments, world.size()); });
  AnswerStream answers(request.decoding, world);
  const Decoder decoder(request.decoding, world);
  request.generator.context = request.decoding.context_of(decoder.models);
  if (request.decoding.resume && !request.json && decoder.models.front().writes_line_ends()) {
    throw SharedError("--resume needs --jsonl with this model, whose answers may have several lines", true);
  }
  answers.record(decoder, result_settings(request));
  Generator generator(decoder.models, request.generator);

  answers.give_all([&](std::span<const std::string> lines, int64_t before) {
    std::vector<std::string> prompts;
    for (const std::string& line : lines)
      prompts.push_back(request.json ? text_in_json(line, before + std::ssize(prompts) + 1) : line);
    const std::vector<Completion> completions = generator.continue_lines(prompts, before);
    std::string text;
    for (int64_t i = 0; i < std::ssize(lines); ++i) {
      const std::string answer = (request.only_new ? "" : prompts[i]) + completions[i].text;
      text += (request.json ? nlohmann::json{{"text", answer}}.dump() : answer) + '\n';
      if (completions[i].unread == 0) continue;
      answers.warn_of(before + i + 1,
                      fmt::format("too long for a --context of {}, so its first {} pieces are not read",
                                  request.generator.context, completions[i].unread));
    }
    return text;
  });
  return exit_status::done;
}

}  // namespace heddle
