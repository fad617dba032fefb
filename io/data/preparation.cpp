#include "io/data/preparation.hpp"

#include "io/data/labels.hpp"
#include "io/data/sharded_encoder.hpp"
#include "io/data/spool.hpp"
#include "io/data/staged_dataset.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// What a row or a line holds, for messages.
const char* unit_of(const TextFiles& files) {
  return files.one_language ? "text" : files.is_labelled() ? "labelled text" : "pair";
}

std::vector<InputPair> read_all(const PairSource& source, const TextFiles& files) {
  std::vector<InputPair> pairs;
  for (InputPair pair; source(pair);) {
    if (pair.kept()) pairs.insert(pairs.end(), pair.count, pair);
  }
  if (pairs.empty())
    throw InputError("{} hold no {} for validation", files.name(),
                     files.one_language || files.is_labelled() ? unit_of(files) : "sentence pair");
  return pairs;
}

void check_labels(std::span<const InputPair> validation, const TextFiles& files,
                  const std::vector<std::string>& labels) {
  const std::map<uint64_t, int32_t> classes = class_numbers(labels);
  for (const InputPair& pair : validation) {
    if (classes.contains(sentence_hash(pair.label))) continue;
    throw InputError(
        "{}:{}: {}; mend it, or leave the row out", file_name(files.sources[pair.file]), pair.line,
        is_blank_line(pair.label)
            ? "this validation text has no label"
            : fmt::format("this validation text has the label '{}', which no training text has", pair.label));
  }
}

/// Training never sees a held-out source, however often the text repeats it.
PairSource apart_from(const SentenceSet& held_out, PairSource pairs) {
  return transformed(std::move(pairs), [&held_out](InputPair& pair) {
    if (pair.kept() && held_out.contains(model_input_of(pair))) pair.drop = Drop::validation;
  });
}

Vocabulary learn_from(const PairSource& pairs, const Preparation& preparation, bool one_language,
                      bool keep_layout) {
  InputPair pair;
  bool target_is_next = false;
  const auto next_sentence = [&](std::string& sentence) {
    if (!target_is_next && !pairs(pair)) return false;
    sentence = !pair.kept() ? "" : target_is_next ? pair.text.target : pair.text.source;
    target_is_next = !target_is_next;
    return true;
  };
  return learn_vocabulary(next_sentence, preparation.vocabulary_size, preparation.reserved_tags, one_language,
                          keep_layout);
}

/// Tells whether a text's layout is a part of it. A few tabs among many lines are strays.
struct LayoutDetector {
  int64_t documents = 0;
  int64_t with_layout = 0;
  bool has_line_ends = false;

  void add(const InputPair& document) {
    if (!document.kept()) return;
    ++documents;
    with_layout += has_layout(document.text.source) ? 1 : 0;
    has_line_ends |= document.text.source.find('\n') != std::string::npos;
  }

  bool finds_layout() const { return has_line_ends || (with_layout > 0 && 100 * with_layout >= documents); }
};

Vocabulary vocabulary_for(const TextFiles& training, const PairSource& sample, const Preparation& preparation,
                          bool keep_layout) {
  const std::optional<Vocabulary>& given = preparation.vocabulary;
  if (!given) return learn_from(sample, preparation, training.one_language, keep_layout);
  if (given->is_imported()) {
    if (preparation.cleaning.layout == false)
      throw InputError(
          "--layout false would rewrite the text, which only an imported tokenizer itself may do; leave it "
          "out");
    return *given;
  }
  if (training.keeps_line_ends && !training.one_language) return *given;
  if (!training.one_language || preparation.cleaning.layout == false) return given->without_layout();
  if (const std::optional<Vocabulary> suited = keep_layout ? given->with_layout() : given) return *suited;
  throw InputError(
      "{} have line ends, tabs or indentation, which --vocab cannot spell: it lacks byte pieces, or rewrites "
      "white space. Learn a vocabulary with --vocab-size, or give --layout false to make them spaces",
      training.name());
}

void refuse_many_invalid(const TextFiles& training, int64_t invalid, int64_t kept) {
  if (invalid <= kept / 4 + 5) return;
  throw InputError(
      "{} hold {} invalid pairs beside {} sound ones, which is too many to drop; try another --delimiter, "
      "or --encoding windows-1252, which Excel writes",
      training.name(), invalid, kept);
}

}  // namespace

void prepare_dataset(const TextFiles& training, const std::map<std::string, TextFiles>& validation,
                     const Preparation& preparation, const fs::path& out) {
  // The small texts come first, so that a fault in one is found at once.
  std::map<std::string, std::vector<InputPair>> validation_text;
  SentenceSet validation_sources;
  for (const auto& [name, files] : validation) {
    validation_text[name] = read_all(files.open(), files);
    for (const InputPair& pair : validation_text[name]) validation_sources.add(model_input_of(pair));
  }
  PairSource pairs = cleaned(training, preparation.cleaning, std::move(validation_sources));
  const StagedDataset staged(out);
  DropList drops(staged.folder(), training);
  const auto nothing_left = [&] {
    const std::string causes = drops.summary(preparation.cleaning);
    return InputError("{} hold no usable {}{}", training.name(), unit_of(training),
                      causes.empty() ? "" : ": " + causes);
  };

  PairSource to_learn_from;
  SentenceSet held_out;
  LayoutDetector detector;
  std::vector<std::string> labels;
  const std::optional<bool> layout = preparation.cleaning.layout;
  const bool detects_layout = training.one_language && !layout &&
                              !(preparation.vocabulary && (preparation.vocabulary->keeps_layout() ||
                                                           preparation.vocabulary->is_imported()));
  if (detects_layout) pairs = transformed(std::move(pairs), std::bind_front(&LayoutDetector::add, &detector));
  if (!preparation.vocabulary || preparation.hold_out > 0 || detects_layout || training.is_labelled()) {
    const Spool spooled(staged.folder() / "training-text", pairs, preparation.hold_out);
    pairs = apart_from(held_out, spooled.replay(false));
    if (spooled.count() == 0) {
      for (InputPair pair; pairs(pair);) drops.add(pair);
      throw nothing_left();
    }
    if (preparation.hold_out > 0 && training.one_language && spooled.count() == 1) {
      throw InputError("--hold-out takes whole documents, and {} are only one; give --valid-text",
                       training.name());
    }
    if (preparation.hold_out > 0) {
      validation_text[main_validation] = read_all(spooled.replay(true), training);
      for (const InputPair& pair : validation_text[main_validation]) held_out.add(model_input_of(pair));
    }
    if (training.is_labelled()) {
      std::span<const InputPair> held_out_rows;
      if (preparation.hold_out > 0) held_out_rows = validation_text[main_validation];
      labels = labels_of(apart_from(held_out, spooled.replay(false)), held_out_rows, training.name());
      for (const auto& [name, files] : validation) check_labels(validation_text[name], files, labels);
    }
    to_learn_from = apart_from(held_out, spooled.sample(preparation.vocabulary_sample));
  }

  const Vocabulary vocabulary =
      vocabulary_for(training, to_learn_from, preparation, layout.value_or(detector.finds_layout()));
  ShardedEncoder encoder(staged.folder(), vocabulary, preparation, training.one_language, labels);
  Overlap overlap(validation_text);
  to_learn_from = {};  // on NFS, a file that is still open cannot be removed
  encoder.write_training(std::exchange(pairs, {}), drops, overlap);
  const int64_t kept = encoder.index().training.totals.pairs;
  refuse_many_invalid(training, drops.count(Drop::invalid), kept);
  if (kept == 0) throw nothing_left();
  for (const auto& [name, text] : validation_text) encoder.write_validation(name, text);
  staged.publish(encoder.index(), preparation.replace);

  if (const std::string causes = drops.summary(preparation.cleaning); !causes.empty()) {
    note("dropped training {}: {}; {} lists them",
         training.one_language    ? "lines"
         : training.is_labelled() ? "rows"
                                  : "pairs",
         causes, (out / DropList::file).string());
  }
  overlap.report(training.one_language || training.is_labelled());
  if (!preparation.cleaning.excluded.empty() && drops.count(Drop::excluded) == 0)
    note("--exclude has dropped no pair");
}

}  // namespace heddle
