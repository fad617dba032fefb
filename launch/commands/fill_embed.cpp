/// The commands that use a model of the kind encoder.
#include <fmt/ranges.h>

#include <numeric>

#include "io/text/unicode.hpp"
#include "launch/commands/answer_stream.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/submit.hpp"
#include "model/inference/text_encoder.hpp"

namespace heddle {

namespace {

struct FillEmbedRequest {
  DecodingOptions decoding;
  int64_t guesses = 5;
  bool normalize = false;

  void parse(CommandLine& line, Arguments arguments, int ranks) {
    line.option("input", "FILE", "the text (standard input)", into(decoding.input));
    decoding.add_context(line);
    decoding.parse(line, arguments, ranks, CommandLine::Times::required);
  }
};

FillEmbedRequest read_fill_request(Arguments arguments, int ranks) {
  FillEmbedRequest request{{"fill", {ModelKind::encoder}}};
  CommandLine line(
      "heddle fill MODEL [--input FILE] [--output FILE] [--top-k N]",
      "Ranks the pieces that could stand for each <mask> or [MASK], with a model of the kind encoder.\n"
      "Each is printed as: line number, tab, the mask's number in it, tab, probability, tab, text.",
      "echo 'A dog <mask> on the beach.' | heddle fill run");
  line.option("top-k", "N", fmt::format("candidates for each mask ({})", request.guesses),
              into(request.guesses, Between<int64_t>{1, 1 << 30}));
  request.parse(line, arguments, ranks);
  return request;
}

FillEmbedRequest read_embed_request(Arguments arguments, int ranks) {
  FillEmbedRequest request{{"embed", {ModelKind::encoder}}};
  CommandLine line("heddle embed MODEL [--input FILE] [--output FILE] [--normalize]",
                   "Writes a vector for each line, with a model of the kind encoder: the mean of its tokens' "
                   "last states,\n"
                   "as one line of numbers with spaces between them.",
                   "heddle embed run --input sentences.txt --output vectors.txt");
  line.flag("normalize", "give each the length 1, so that a dot product is a cosine", request.normalize);
  request.decoding.add_resume(line);
  request.parse(line, arguments, ranks);
  return request;
}

/// `answer` gives the text for a window of lines.
template <class Answer>
int answer_all(FillEmbedRequest (*read)(Arguments, int), Arguments arguments, const World& world,
               const Answer& answer) {
  FillEmbedRequest request;
  world.together([&] { request = read(arguments, world.size()); });
  const DecodingOptions& options = request.decoding;
  AnswerStream answers(options, world);
  const Decoder decoder(options, world);
  const int64_t context = options.context_of(decoder.models);
  TextEncoder encoder(decoder.models.front(), context, options.batch_tokens);
  if (options.command == "embed")
    answers.record(decoder, {{"--context", fmt::to_string(context)},
                             {"--normalize", fmt::to_string(request.normalize)}});
  answers.give_all(std::bind_front(answer, std::cref(request), std::ref(encoder), std::cref(answers)));
  return exit_status::done;
}

std::string fill_lines(const FillEmbedRequest& request, TextEncoder& encoder, const AnswerStream& answers,
                       std::span<const std::string> lines, int64_t before) {
  const std::vector<std::vector<Guesses>> found = encoder.fill(lines, request.guesses);
  std::string text;
  for (int64_t i = 0; i < std::ssize(lines); ++i) {
    if (found[i].empty() && !is_blank_line(lines[i]))
      answers.warn_of(before + i + 1, "it has no <mask> to fill");
    for (size_t mask = 0; mask < found[i].size(); ++mask) {
      for (const auto& [piece, probability] : found[i][mask]) {
        text += fmt::format("{}\t{}\t{:#.6g}\t{}\n", before + i + 1, mask + 1, probability, piece);
      }
    }
  }
  return text;
}

std::string embed_lines(const FillEmbedRequest& request, TextEncoder& encoder,
                        const AnswerStream& /*answers*/, std::span<const std::string> lines,
                        int64_t /*before*/) {
  std::string text;
  for (std::vector<double>& vector : encoder.embed(lines)) {
    const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
    if (request.normalize && length > 0) {
      for (double& value : vector) value /= length;
    }
    text += fmt::format("{:.7g}\n", fmt::join(vector, " "));
  }
  return text;
}

}  // namespace

DecodingOptions read_fill(Arguments arguments, int ranks) {
  return read_fill_request(arguments, ranks).decoding;
}
DecodingOptions read_embed(Arguments arguments, int ranks) {
  return read_embed_request(arguments, ranks).decoding;
}

int fill_command(Arguments arguments, const World& world) {
  return answer_all(read_fill_request, arguments, world, fill_lines);
}
int embed_command(Arguments arguments, const World& world) {
  return answer_all(read_embed_request, arguments, world, embed_lines);
}

}  // namespace heddle
