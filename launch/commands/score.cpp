#include "io/text/line_reader.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/decoding.hpp"
#include "trainer/decoding/scorer.hpp"

namespace heddle {

namespace {

/// All of it, so that files of different lengths are refused before any score is printed.
Sentences read_sentences(LineReader& reader, const Vocabulary& vocabulary) {
  Sentences sentences;
  for (std::string line; reader.next(line);) {
    std::vector<int32_t> ids = vocabulary.encode(line);
    ids.push_back(vocabulary.eos());
    sentences.add(ids);
  }
  return sentences;
}

}  // namespace

int score_command(Arguments arguments) {
  using Times = CommandLine::Times;
  DecodingOptions options;
  fs::path source_file;
  fs::path target_file;
  CommandLine line("heddle score MODEL --src FILE --tgt FILE",
                   "Prints ln P(target + EOS | source) for each pair of lines.\n"
                   "MODEL is a model.h5, a checkpoint or a run.",
                   "heddle score run --src test.en --tgt test.de");
  line.option("src", "FILE", "the sources", into(source_file), Times::required);
  line.option("tgt", "FILE", "their translations, line for line", into(target_file), Times::required);
  options.add_to(line);
  line.parse(arguments);

  Results results(options.output, std::array{source_file, target_file});
  LineReader source_reader(source_file, options.encoding);
  LineReader target_reader(target_file, options.encoding);
  Decoder decoder(options);
  const Sentences sources = read_sentences(source_reader, decoder.model.vocabulary());
  const Sentences targets = read_sentences(target_reader, decoder.model.vocabulary());
  if (sources.size() != targets.size()) {
    throw InputError("{} has {} lines but {} has {}; they must match line for line", source_reader.name(),
                     sources.size(), target_reader.name(), targets.size());
  }

  std::string text;
  for (const double value : score(decoder.model, sources, targets, options.batch_tokens)) {
    text += fmt::format("{:#.7g}\n", value);
  }
  results.write(text);
  return exit_status::done;
}

}  // namespace heddle
