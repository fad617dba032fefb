/// heddle fill and heddle embed, which use an encoder-only model.
#include <fmt/ranges.h>

#include <numeric>

#include "io/text/unicode.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"

namespace heddle {

namespace {

struct FillEmbedRequest {
  InferenceOptions options;
  int64_t top_k = 5;
  bool normalize = false;

  void parse(CommandLine& line, Arguments arguments, int ranks) {
    line.option("input", "FILE", "the text (standard input)", into(options.input));
    options.add_context(line);
    options.parse(line, arguments, ranks, CommandLine::Times::required);
  }
};

FillEmbedRequest read_fill_request(Arguments arguments, int ranks) {
  FillEmbedRequest request{{{Capability::fill}}};
  CommandLine line(
      "heddle fill MODEL [--input FILE] [--output FILE] [--top-k N]",
      "Ranks the tokens that could stand for each <mask> or [MASK], with an encoder-only model.\n"
      "Each is printed as: line number, tab, the mask's number in it, tab, probability, tab, text.",
      "echo 'A dog <mask> on the beach.' | heddle fill run");
  line.option("top-k", "N", fmt::format("candidates for each mask ({})", request.top_k),
              into(request.top_k, Between<int64_t>{1, 1 << 30}));
  request.parse(line, arguments, ranks);
  return request;
}

FillEmbedRequest read_embed_request(Arguments arguments, int ranks) {
  FillEmbedRequest request{{{Capability::embed}}};
  CommandLine line(
      "heddle embed MODEL [--input FILE] [--output FILE] [--normalize]",
      "Writes a vector for each line, with an encoder-only model: the mean of its tokens' last hidden\n"
      "states, as one line of numbers with spaces between them.",
      "heddle embed run --input sentences.txt --output vectors.txt");
  line.flag("normalize", "give each the length 1, so that a dot product is a cosine", request.normalize);
  request.options.add_resume(line);
  request.parse(line, arguments, ranks);
  return request;
}

}  // namespace

InferenceOptions read_fill(Arguments arguments, int ranks) {
  return read_fill_request(arguments, ranks).options;
}
InferenceOptions read_embed(Arguments arguments, int ranks) {
  return read_embed_request(arguments, ranks).options;
}

int fill_command(Arguments arguments, const World& world) {
  const FillEmbedRequest request = world.together([&] { return read_fill_request(arguments, world.size()); });
  LineProcessor processor(request.options, world);
  Model model = load_model(request.options, world);
  processor.process_all([&](std::span<const std::string> lines, int64_t before) {
    const std::vector<FilledMasks> found = model.fill(lines, request.top_k);
    std::string text;
    for (int64_t i = 0; i < std::ssize(lines); ++i) {
      if (found[i].empty() && !is_blank_line(lines[i]))
        processor.warn_of(before + i + 1, "it has no <mask> to fill");
      for (size_t mask = 0; mask < found[i].size(); ++mask) {
        for (const auto& [token, probability] : found[i][mask])
          text += fmt::format("{}\t{}\t{:#.6g}\t{}\n", before + i + 1, mask + 1, probability, token);
      }
    }
    return text;
  });
  return exit_status::done;
}

int embed_command(Arguments arguments, const World& world) {
  const FillEmbedRequest request =
      world.together([&] { return read_embed_request(arguments, world.size()); });
  LineProcessor processor(request.options, world);
  Model model = load_model(request.options, world);
  processor.make_resumable(model, {{"--context", fmt::to_string(model.context())},
                                   {"--normalize", fmt::to_string(request.normalize)}});
  processor.process_all([&](std::span<const std::string> lines, int64_t /*before*/) {
    std::string text;
    for (std::vector<double>& vector : model.embed(lines)) {
      const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
      if (request.normalize && length > 0) {
        for (double& value : vector) value /= length;
      }
      text += fmt::format("{:.7g}\n", fmt::join(vector, " "));
    }
    return text;
  });
  return exit_status::done;
}

}  // namespace heddle
