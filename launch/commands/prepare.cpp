#include "io/data/dataset.hpp"
#include "io/data/preparation.hpp"
#include "io/runs/open_model.hpp"
#include "launch/commands/commands.hpp"

namespace heddle {

namespace {

struct PrepareOptions {
  std::string train_source;
  std::string train_target;
  std::string valid_source;
  std::string valid_target;
  std::string encoding = "utf-8";
  std::optional<std::string> source_encoding;
  std::optional<std::string> target_encoding;
  fs::path vocabulary;
  fs::path out;
  Preparation preparation;

  ParallelText open(const std::string& source, const std::string& target) const {
    return {LineReader(source, source_encoding.value_or(encoding)),
            LineReader(target, target_encoding.value_or(encoding))};
  }
};

void check_combination(const PrepareOptions& options) {
  const bool learns = options.preparation.vocabulary_size > 0;
  if (learns != options.vocabulary.empty()) {
    throw InputError("give either --vocab-size, to learn a vocabulary, or --vocab, to take one");
  }
  if (!learns && !options.preparation.reserved_tags.empty()) {
    throw InputError("--reserve needs --vocab-size: a vocabulary from --vocab cannot gain pieces");
  }
  if (options.valid_source.empty() != options.valid_target.empty()) {
    throw InputError("--valid-src and --valid-tgt go together");
  }
  if (!options.valid_source.empty() && options.preparation.hold_out > 0) {
    throw InputError("give either --valid-src and --valid-tgt, or --hold-out");
  }
  const std::vector texts{options.train_source, options.train_target, options.valid_source,
                          options.valid_target};
  if (std::ranges::count(texts, "-") > 1) throw InputError("only one of the texts can be standard input");
}

PrepareOptions parse_options(Arguments arguments) {
  constexpr auto required = CommandLine::Times::required;
  PrepareOptions options;
  Preparation& preparation = options.preparation;
  CommandLine line(
      "heddle prepare --train-src FILE --train-tgt FILE (--vocab-size N | --vocab FILE|MODEL) --out DATA",
      "Turns two texts, with a sentence and its translation on the same line of each, into a dataset.\n"
      "A text may be gzipped, a pipe, or - for standard input.",
      "heddle prepare --train-src train.en --train-tgt train.de --valid-src val.en --valid-tgt val.de \\\n"
      "    --vocab-size 10000 --out data");
  line.option("train-src", "FILE", "training sentences", into(options.train_source), required);
  line.option("train-tgt", "FILE", "their translations", into(options.train_target), required);
  line.option("valid-src", "FILE", "validation sentences", into(options.valid_source));
  line.option("valid-tgt", "FILE", "their translations", into(options.valid_target));
  line.option("hold-out", "N", "or take so many training pairs, and at most about a tenth, for validation",
              into(preparation.hold_out, Between<int64_t>{1, 1'000'000}));
  line.option("out", "DATA", "the folder to write the dataset in", into(options.out), required);
  line.option("vocab-size", "N", "learn a vocabulary of so many pieces, shared by both languages",
              into(preparation.vocabulary_size, Between<int32_t>{1, 10'000'000}));
  line.option("vocab", "FILE|MODEL",
              "take the vocabulary of a SentencePiece file, a dataset, a model.h5, a checkpoint or a run",
              into(options.vocabulary));
  line.option("reserve", "TAG", "make a tag such as '<2ko>' one piece; repeat it for several",
              into(preparation.reserved_tags), CommandLine::Times::any);
  line.option(
      "max-length", "N",
      fmt::format("drop a training pair with a side of more pieces (default {})", preparation.max_length),
      into(preparation.max_length, Between<int64_t>{1, 1'000'000}));
  line.option("encoding", "NAME", "of the files without a byte-order mark (default utf-8)",
              into(options.encoding));
  line.option("src-encoding", "NAME", "the same, for the source side alone", into(options.source_encoding));
  line.option("tgt-encoding", "NAME", "the same, for the target side alone", into(options.target_encoding));
  line.option("shard-pairs", "N",
              fmt::format("pairs in each file; it changes no result (default {})", preparation.shard_pairs),
              into(preparation.shard_pairs, Between<int64_t>{1, 1'000'000'000}));
  line.flag("force", "replace a different dataset in DATA", preparation.replace);
  line.parse(arguments);
  check_combination(options);
  return options;
}

Vocabulary vocabulary_of(const fs::path& path) {
  constexpr int64_t largest_file = int64_t{1} << 28;
  if (Dataset::is_at(path)) return Dataset(path).vocabulary();
  const bool is_model = fs::is_directory(path) || is_hdf5(path);
  return {is_model ? open_model(path).header().vocabulary : read_file(path, largest_file), path};
}

void report(const PrepareOptions& options, const Drops& drops) {
  if (drops.empty + drops.too_long > 0) {
    note(
        "dropped training pairs: {} with an empty side, {} with a side of more than {} pieces (--max-length)",
        drops.empty, drops.too_long, options.preparation.max_length);
  }
  const Dataset dataset(options.out);
  const Totals& training = dataset.training_totals();
  note("{}: {} training pairs ({} source and {} target tokens), {} validation pairs, a vocabulary of {}",
       options.out.string(), training.pairs, training.source_tokens, training.target_tokens,
       dataset.validation_totals().pairs, dataset.vocabulary().size());
}

}  // namespace

int prepare_command(Arguments arguments) {
  PrepareOptions options = parse_options(arguments);
  if (!options.vocabulary.empty()) options.preparation.vocabulary = vocabulary_of(options.vocabulary);
  ParallelText training = options.open(options.train_source, options.train_target);
  std::optional<ParallelText> validation;
  if (!options.valid_source.empty()) validation = options.open(options.valid_source, options.valid_target);
  report(options,
         prepare_dataset(std::move(training), std::move(validation), options.preparation, options.out));
  return exit_status::done;
}

}  // namespace heddle
