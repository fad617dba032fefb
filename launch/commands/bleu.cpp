#include "io/scoring/bleu.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "io/scoring/chrf.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/unicode.hpp"
#include "launch/commands/commands.hpp"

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
              "Japanese, Korean, Thai and the like, else 13a",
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

/// The hypotheses, and then each reference. A line that is empty in all of them adds to no count, and is left
/// out.
std::vector<Lines> read_texts(const BleuOptions& options) {
  std::vector<LineReader> readers;
  readers.emplace_back(options.hypotheses, options.encoding);
  for (const std::string& path : options.references) readers.emplace_back(path, options.encoding);
  std::vector<Lines> texts(readers.size());
  Lines row(readers.size());
  for (bool more = true; more;) {
    more = false;
    for (size_t i = 0; i < readers.size(); ++i) more |= readers[i].next(row[i]);
    if (!texts.front().empty() && std::ranges::all_of(row, &std::string::empty)) continue;
    for (size_t i = 0; more && i < readers.size(); ++i) texts[i].push_back(row[i]);
  }
  const LineReader& hypotheses = readers.front();
  for (size_t i = 1; i < readers.size(); ++i) {
    if (readers[i].line_number() != hypotheses.line_number()) {
      throw InputError("{} has {} lines and {} has {}; they must match line by line, blank lines included",
                       hypotheses.name(), hypotheses.line_number(), readers[i].name(),
                       readers[i].line_number());
    }
    if (const bool nfc = all_composed(texts[i]); nfc != all_composed(texts.front())) {
      warn(
          "{} is not all in Unicode's NFC, so letters that look alike may not match; uconv -x nfc converts "
          "it",
          readers[nfc ? 0 : i].name());
    }
  }
  return texts;
}

}  // namespace

int bleu_command(Arguments arguments) {
  const BleuOptions options = parse_options(arguments);
  const std::vector<Lines> texts = read_texts(options);
  const Lines& hypotheses = texts.front();
  const std::span references = std::span(texts).subspan(1);
  Lines all_references;
  for (const Lines& reference : references) std::ranges::copy(reference, std::back_inserter(all_references));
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
