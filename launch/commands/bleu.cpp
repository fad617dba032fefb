#include "trainer/scoring/bleu.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "io/text/line_reader.hpp"
#include "io/text/unicode.hpp"
#include "launch/commands/commands.hpp"
#include "trainer/scoring/chrf.hpp"

namespace heddle {

namespace {

struct BleuOptions {
  std::string hypotheses;
  std::vector<std::string> references;
  TokenizerChoice tokenizer;
  bool lowercase = false;
  std::string encoding = "utf-8";
  bool json = false;
};

BleuOptions parse_options(Arguments arguments) {
  BleuOptions options;
  const OneOf<TokenizerChoice> tokenizers{tokenizer_choices()};
  CommandLine line(
      "heddle bleu HYP --ref FILE [--ref FILE]... [options]",
      "Scores the translations in HYP, one per line, with BLEU and chrF as sacreBLEU computes them.\n"
      "HYP may be - for standard input.",
      "heddle translate run --input test.en | heddle bleu - --ref test.de");
  line.positional("HYP", into(options.hypotheses));
  line.option("ref", "FILE", "reference translations, line by line; repeat it for several",
              into(options.references), CommandLine::Times::at_least_once);
  line.option("tokenize", tokenizers.placeholder(),
              "how BLEU finds words; auto, the default: by the references, zh for Chinese, char for "
              "Japanese, Korean, Thai "
              "and the like, else 13a",
              into(options.tokenizer, tokenizers));
  line.flag("lowercase", "ignore case, in both BLEU and chrF", options.lowercase);
  line.option("encoding", "NAME", "of the files without a byte-order mark (default utf-8)",
              into(options.encoding));
  line.flag("json", "print one JSON object", options.json);
  line.parse(arguments);
  return options;
}

bool all_composed(const Lines& lines) {
  return std::ranges::all_of(lines, [](const std::string& line) { return composed(line) == line; });
}

Lines read_reference(const std::string& path, const Lines& hypotheses, const BleuOptions& options) {
  Lines reference = read_lines(path, options.encoding);
  if (reference.size() != hypotheses.size()) {
    throw InputError("{} has {} lines and {} has {}; they must match line by line, blank lines included",
                     file_name(options.hypotheses), hypotheses.size(), file_name(path), reference.size());
  }
  if (const bool nfc = all_composed(reference); nfc != all_composed(hypotheses)) {
    warn("{} is not all in Unicode's NFC, so letters that look alike may not match; uconv -x nfc converts it",
         file_name(nfc ? options.hypotheses : path));
  }
  return reference;
}

}  // namespace

int bleu_command(Arguments arguments) {
  const BleuOptions options = parse_options(arguments);
  const Lines hypotheses = read_lines(options.hypotheses, options.encoding);
  std::vector<Lines> references;
  Lines all_references;
  for (const std::string& path : options.references) {
    references.push_back(read_reference(path, hypotheses, options));
    std::ranges::copy(references.back(), std::back_inserter(all_references));
  }
  if (hypotheses.empty()) {
    throw InputError("{} is empty: there is nothing to score", file_name(options.hypotheses));
  }

  const BleuSettings settings{tokenizer_for(options.tokenizer, all_references), options.lowercase};
  const Bleu bleu = corpus_bleu(hypotheses, references, settings);
  const double chrf = corpus_chrf(hypotheses, references, options.lowercase);
  const std::string signature = bleu_signature(std::ssize(references), settings);
  if (options.json) {
    fmt::print("{}\n", nlohmann::json{{"bleu", bleu.score}, {"chrf", chrf}, {"signature", signature}}.dump());
  } else {
    fmt::print(
        "BLEU {:.2f}  (precisions {:.1f}, brevity penalty {:.3f}, {} tokens for {})\nchrF {:.2f}\n{}\n",
        bleu.score, fmt::join(bleu.precisions, "/"), bleu.brevity_penalty, bleu.hypothesis_length,
        bleu.reference_length, chrf, signature);
  }
  return exit_status::done;
}

}  // namespace heddle
