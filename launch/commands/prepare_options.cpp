#include "launch/commands/prepare_options.hpp"

#include "io/text/unicode.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

namespace {

void check_combination(const PrepareOptions& options) {
  const bool learns = options.preparation.vocabulary_size > 0;
  if (learns != options.vocabulary.empty()) {
    throw InputError("give either --vocab-size, to learn a vocabulary, or --vocab, to take one");
  }
  if (!learns && !options.preparation.reserved_tags.empty()) {
    throw InputError("--reserve needs --vocab-size: a vocabulary from --vocab cannot gain tokens");
  }
  if (!learns && options.vocabulary_sample) {
    throw InputError("--vocab-sample needs --vocab-size: a vocabulary from --vocab is not learned");
  }
  const std::array trainings{options.train_sources.size() + options.train_targets.size(),
                             options.train_tables.size(), options.train_texts.size(),
                             options.train_labelled.size()};
  if (std::ranges::count(trainings, 0U) != 3) {
    throw InputError(
        "the training text is required: give either --train-src and --train-tgt, or --train-pairs, or "
        "--train-text, or --train-labelled");
  }
  if (options.train_sources.size() != options.train_targets.size()) {
    throw InputError("--train-src names {} files and --train-tgt {}; each needs its translation, in order",
                     options.train_sources.size(), options.train_targets.size());
  }
  if (options.valid_source.empty() != options.valid_target.empty()) {
    throw InputError("--valid-src and --valid-tgt go together");
  }
  const auto first_sets = std::ranges::count(
      std::array{!options.valid_source.empty(), !options.valid_table.empty(), !options.valid_text.empty(),
                 !options.valid_labelled.empty(), options.preparation.hold_out > 0},
      true);
  if (first_sets > 1) {
    throw InputError("give either {}, or --hold-out", !options.train_labelled.empty() ? "--valid-labelled"
                                                      : options.train_texts.empty()
                                                          ? "--valid-src and --valid-tgt, or --valid-pairs"
                                                          : "--valid-text");
  }
  if (!options.valid_sets.empty() && first_sets == 0) {
    throw InputError(
        "--valid-set adds to a first set; give that as --valid-src and --valid-tgt, --valid-pairs or "
        "--hold-out");
  }
  int64_t standard_inputs = 0;
  for (const auto& paths :
       {options.train_sources, options.train_targets, options.train_tables, options.train_texts,
        options.train_labelled, options.valid_sets, options.preparation.cleaning.excluded,
        std::vector{options.valid_source, options.valid_target, options.valid_table, options.valid_text,
                    options.valid_labelled}}) {
    standard_inputs += std::ranges::count(paths, "-");
  }
  if (standard_inputs > 1) throw InputError("only one of the texts can be standard input");
}

/// Refuses a flag that is for another kind of dataset.
void check_languages(const PrepareOptions& options, Arguments arguments) {
  const bool one = !options.train_texts.empty();
  const std::vector<std::string> for_pairs{
      "--valid-src",  "--valid-tgt",    "--valid-pairs",  "--valid-set",  "--prefix",    "--max-ratio",
      "--max-length", "--src-encoding", "--tgt-encoding", "--src-column", "--tgt-column"};
  const std::vector<std::string> for_text{"--valid-text", "--text-column", "--context", "--documents",
                                          "--layout"};
  const std::vector<std::string> for_labels{"--valid-labelled", "--second-text-column", "--label-column"};
  for (const std::string& word : arguments) {
    const std::string flag = word.substr(0, word.find('='));
    if (!options.train_labelled.empty()) {
      const bool is_for_others = std::ranges::count(for_pairs, flag) + std::ranges::count(for_text, flag) > 0;
      if (!is_for_others || flag == "--text-column" || flag == "--max-length" || flag == "--valid-set")
        continue;
      throw InputError(
          "{} is not for --train-labelled, which has --valid-labelled, --text-column, "
          "--second-text-column, --label-column and --max-length",
          flag);
    }
    if (std::ranges::count(for_labels, flag) > 0) throw InputError("{} needs --train-labelled", flag);
    if (std::ranges::count(one ? for_pairs : for_text, flag) == 0) continue;
    throw InputError("{} {}", flag,
                     one ? "is for pairs; --train-text has --valid-text, --text-column and --context"
                         : "needs --train-text");
  }
  if (options.preparation.prefix.find_first_of("\r\n") != std::string::npos)
    throw InputError("--prefix must be one line");
  if (utf8(code_points(options.preparation.prefix)) != options.preparation.prefix)
    throw InputError("--prefix is not valid UTF-8");
}

void check_form(const PrepareOptions& options) {
  const TableForm& form = options.form;
  if (form.source_column.empty() != form.target_column.empty())
    throw InputError("--src-column and --tgt-column go together");
  const bool has_table =
      !options.train_tables.empty() || !options.valid_table.empty() || !options.train_labelled.empty();
  if (options.documents && !options.text_column.empty())
    throw InputError("give either --documents, for plain text, or --text-column, for tables");
  if (has_table && options.source_encoding != options.target_encoding) {
    throw InputError("both sides of a table have one encoding; give --encoding");
  }
  if (has_table || !options.train_texts.empty() || !options.preparation.cleaning.excluded.empty() ||
      std::ranges::adjacent_find(options.valid_sets) != options.valid_sets.end())
    return;
  if (!form.source_column.empty() || form.header || form.dialect.delimiter || form.dialect.quoted) {
    throw InputError(
        "--src-column, --tgt-column, --header, --delimiter and --quoted need --train-pairs or --valid-pairs");
  }
}

char delimiter_named(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name.size() != 1 || name == "\"")
    throw InputError("'{}' is neither tab nor a character such as , or ;", name);
  return name.front();
}

void add_table_options(CommandLine& line, TableForm& form) {
  line.option("src-column", "NAME|N",
              "in a table, the sources' heading, JSON key, TMX language or number (the first of two)",
              into(form.source_column));
  line.option("tgt-column", "NAME|N", "the same for their translations (the second)",
              into(form.target_column));
  line.option_or_flag("header", Switch::placeholder(), "true",
                      "whether a table's first row names its columns (as it looks)",
                      into(form.header, Switch{}));
  line.option("delimiter", "tab|CHARACTER",
              "between a table's cells (tab, comma, semicolon or |, as it looks)",
              [&form](const std::string& name) { form.dialect.delimiter = delimiter_named(name); });
  line.option_or_flag("quoted", Switch::placeholder(), "true",
                      "whether quotes enclose cells or are text (they do; with tabs, as it looks)",
                      into(form.dialect.quoted, Switch{}));
}

void add_cleaning_options(CommandLine& line, Cleaning& cleaning, std::optional<int64_t>& max_length) {
  static const OneOf<Drop> causes{{{"duplicates", Drop::duplicate},
                                   {"copies", Drop::copy},
                                   {"invalid", Drop::invalid},
                                   {"ratio", Drop::ratio},
                                   {"overlap", Drop::validation}}};
  const auto drop = [&cleaning](const std::string& names) {
    for (const std::string& name : comma_separated(names)) cleaning.causes.insert(causes.parse(name));
  };
  line.option(
      "drop", "KIND,...",
      "training pairs to leave out: duplicates, copies (untranslated), invalid (rows and bytes), ratio "
      "(see --max-ratio), overlap (the source is in a validation set)",
      drop, CommandLine::Times::any);
  line.flag("clean", "drop all five kinds", [&cleaning](const std::string&) {
    for (const auto& [name, cause] : causes.choices) cleaning.causes.insert(cause);
  });
  line.option("max-ratio", "X",
              fmt::format("drop a pair with a side of over X times the other's tokens ({} with --drop ratio)",
                          cleaning.max_ratio),
              [&cleaning](const std::string& text) {
                cleaning.max_ratio = Between{1.0, 1e6}.parse(text);
                cleaning.causes.insert(Drop::ratio);
              });
  line.option("max-length", "N",
              fmt::format("drop a training pair with a side of more tokens ({}), or truncate a labelled text "
                          "to so many ({}); with --vocab MODEL, what that reads",
                          cleaning.max_length, Preparation().context),
              into(max_length, Between<int64_t>{1, 1'000'000}));
  line.list("exclude", "FILE...", "drop a pair whose source is a line or a cell of these, such as test sets",
            into(cleaning.excluded));
}

void add_text_options(CommandLine& line, PrepareOptions& options) {
  Preparation& preparation = options.preparation;
  line.option("context", "N",
              fmt::format("cut text in one language into parts of up to so many tokens ({}; with --vocab "
                          "MODEL, what that reads)",
                          preparation.context),
              into(options.context, Between<int64_t>{2, 1'000'000}));
  line.option(
      "text-column", "NAME|N",
      "in a table of labelled texts or of text in one language, their heading, JSON key or number (text)",
      into(options.text_column));
  line.option("second-text-column", "NAME|N", "where pairs of texts are labelled, the same for the second",
              into(options.second_text_column));
  line.option("label-column", "NAME|N", "the same for the labels (label)", into(options.label_column));
  line.option("documents", "line|paragraph|file", "where it is plain text, what makes one document (line)",
              into(options.documents, OneOf<DocumentUnit>{{{"line", DocumentUnit::line},
                                                           {"paragraph", DocumentUnit::paragraph},
                                                           {"file", DocumentUnit::file}}}));
  line.option_or_flag("layout", Switch::placeholder(), "true",
                      "whether documents keep their line ends, tabs and indentation (if they have any)",
                      into(preparation.cleaning.layout, Switch{}));
}

}  // namespace

PrepareOptions read_prepare_options(Arguments arguments) {
  constexpr auto required = CommandLine::Times::required;
  PrepareOptions options;
  Preparation& preparation = options.preparation;
  CommandLine line(
      "heddle prepare (--train-src FILE... --train-tgt FILE... | --train-pairs FILE... | --train-text "
      "FILE... | --train-labelled FILE...) (--vocab-size N | --vocab FILE|MODEL) --out DATA",
      "Makes a dataset of two texts, with a sentence and its translation on the same line of each, or of a "
      "table,\nor of text in one language, with a document in each line, paragraph, file or cell,\nor of a "
      "table of labelled texts.\n"
      "Any of them may be compressed, a pipe, or - for standard input. DATA/dropped.csv lists the pairs left "
      "out.",
      "heddle prepare --train-src train.en --train-tgt train.de --valid-src val.en --valid-tgt val.de \\\n"
      "    --vocab-size 10000 --out data");
  line.list("train-src", "FILE...", "training sentences, in one file or many", into(options.train_sources));
  line.list("train-tgt", "FILE...", "their translations, file for file", into(options.train_targets));
  line.list("train-pairs", "FILE...", "or both in tables: CSV, TSV, JSON Lines or TMX",
            into(options.train_tables));
  line.list("train-text", "FILE...", "or text in one language, for any model.kind",
            into(options.train_texts));
  line.list("train-labelled", "FILE...",
            "or tables of texts, or pairs of texts, with their labels, for a classifier",
            into(options.train_labelled));
  line.option("valid-src", "FILE", "validation sentences", into(options.valid_source));
  line.option("valid-tgt", "FILE", "their translations", into(options.valid_target));
  line.option("valid-pairs", "FILE", "or both in a table", into(options.valid_table));
  line.option("valid-text", "FILE", "or text in one language", into(options.valid_text));
  line.option("valid-labelled", "FILE", "or a table of labelled texts", into(options.valid_labelled));
  line.option("hold-out", "N", "or take so many training pairs, and at most about a tenth, for validation",
              into(preparation.hold_out, Between<int64_t>{1, 1'000'000}));
  line.list("valid-set", "NAME SRC TGT",
            "an extra validation set, for which a table is named twice; repeat it for several",
            into(options.valid_sets));
  line.option("out", "DATA", "the folder to write the dataset in", into(options.out), required);
  line.option("vocab-size", "N", "learn a vocabulary of so many tokens, shared by both languages",
              into(preparation.vocabulary_size, Between<int32_t>{1, 10'000'000}));
  line.option(
      "vocab-sample", "N",
      fmt::format("learn it from so many pairs, from all over the text ({})", preparation.vocabulary_sample),
      into(options.vocabulary_sample, Between<int64_t>{1, 1'000'000'000'000}));
  line.option("vocab", "FILE|MODEL",
              "take the vocabulary of a SentencePiece file, a dataset, a model.h5, a checkpoint, a run or a "
              "Hugging Face folder",
              into(options.vocabulary));
  line.option("max-unknown", "PERCENT",
              fmt::format("refuse that vocabulary if more of a side's tokens are unknown to it ({})",
                          preparation.max_unknown),
              into(preparation.max_unknown, Between{0.0, 100.0}));
  line.option("reserve", "TAG", "make a tag such as '<2ko>' one token; repeat it for several",
              into(preparation.reserved_tags), CommandLine::Times::any);
  line.option("prefix", "TEXT", "words to put before each source, such as 'translate English to German:'",
              into(preparation.prefix));
  add_text_options(line, options);
  add_table_options(line, options.form);
  add_cleaning_options(line, preparation.cleaning, options.max_length);
  line.option("encoding", "NAME", "of the files without a byte-order mark (utf-8)", into(options.encoding));
  line.option("src-encoding", "NAME", "the same, for the source side alone", into(options.source_encoding));
  line.option("tgt-encoding", "NAME", "the same, for the target side alone", into(options.target_encoding));
  line.option("shard-pairs", "N",
              fmt::format("pairs in each file; it changes no result ({})", preparation.shard_pairs),
              into(preparation.shard_pairs, Between<int64_t>{1, 1'000'000'000}));
  line.option("threads", "N|auto", "that encode; it changes no result (auto: one for each core)",
              into(options.threads, OrAuto{thread_counts}));
  line.flag("force", "replace a different dataset in DATA", preparation.replace);
  line.parse(arguments);
  check_languages(options, arguments);
  check_combination(options);
  check_form(options);
  if (!options.train_labelled.empty())
    options.form.labelled = {options.text_column, options.second_text_column, options.label_column};
  preparation.vocabulary_sample = options.vocabulary_sample.value_or(preparation.vocabulary_sample);
  return options;
}

}  // namespace heddle
