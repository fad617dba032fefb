#include "launch/commands/answers.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/submit.hpp"
#include "trainer/decoding/generator.hpp"

namespace heddle {

namespace {

struct Request {
  DecodingOptions decoding{"generate", {ModelKind::decoder}};
  Generator::Settings generator;
  bool only_new = false;
};

Request read_request(Arguments arguments, int ranks) {
  Request request;
  CommandLine line(
      "heddle generate MODEL... [--input FILE] [--output FILE] [--temperature X] [--top-p X] [--seed N]",
      "Continues each line with a model of the kind decoder: one line out for each line in, and a blank one\n"
      "starts a text. It takes the likeliest piece, unless a flag of sampling is given and the temperature "
      "is not 0.",
      "echo 'A man in a' | heddle generate run --temperature 0.8 --top-p 0.9 --seed 7");
  line.option("input", "FILE", "the lines to continue (standard input)", into(request.decoding.input));
  line.option("max-new-tokens", "N",
              fmt::format("the most pieces to add to a line ({})", request.generator.new_tokens),
              into(request.generator.new_tokens, Between<int64_t>{0, ModelConfig::most_width}));
  line.flag("only-new", "print what is added, without the line", request.only_new);
  SamplingOptions sampling;
  sampling.add_to(line, "draw each piece at random by its probability, as the next four imply", 0);
  request.decoding.add_context(line);
  request.decoding.add_resume(line);
  request.decoding.parse(line, arguments, ranks, CommandLine::Times::at_least_once);

  if ((sampling.wanted || !sampling.given.empty()) && sampling.sampling.temperature > 0) {
    request.generator.sampling = sampling.sampling;
  }
  request.generator.batch_tokens = request.decoding.batch_tokens;
  return request;
}

/// The model has not seen the spaces that end a line.
std::string joined(const std::string& line, const std::string& sequel) {
  return line.substr(0, line.find_last_not_of(" \t") + 1) + sequel;
}

}  // namespace

DecodingOptions read_generate(Arguments arguments, int ranks) {
  return read_request(arguments, ranks).decoding;
}

int generate_command(Arguments arguments, const World& world) {
  Request request;
  world.together([&] { request = read_request(arguments, world.size()); });
  Answers answers(request.decoding, world);
  const Decoder decoder(request.decoding, world);
  request.generator.context = request.decoding.context_of(decoder.models.front());
  Generator generator(decoder.models, request.generator);

  answers.give_all([&](std::span<const std::string> lines, int64_t before) {
    const std::vector<Sequel> sequels = generator.continue_lines(lines, before);
    std::string text;
    for (int64_t i = 0; i < std::ssize(lines); ++i) {
      text += joined(request.only_new ? "" : lines[i], sequels[i].text) + '\n';
      if (sequels[i].unread == 0) continue;
      answers.warn_of(before + i + 1,
                      fmt::format("too long for a --context of {}, so its first {} pieces are not read",
                                  request.generator.context, sequels[i].unread));
    }
    return text;
  });
  return exit_status::done;
}

}  // namespace heddle
