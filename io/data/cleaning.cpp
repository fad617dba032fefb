#include "io/data/cleaning.hpp"

#include <fmt/ranges.h>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Bytes that could not be decoded, now or earlier, leave U+FFFD or a control character. A formula that has
/// failed leaves its error.
bool is_garbled(std::string_view text) {
  constexpr std::array errors{"#N/A", "#VALUE!", "#NAME?", "#REF!", "#DIV/0!", "#ERROR!"};
  const auto is_control = [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; };
  return text.find("\uFFFD") != std::string::npos || std::ranges::any_of(text, is_control) ||
         std::ranges::count(errors, text) > 0;
}

/// The filters that need no tokens.
struct TextFilters {
  Cleaning cleaning;
  bool has_targets;
  bool has_labels;
  SentenceSet validation;
  SentenceSet excluded;
  std::unordered_set<uint64_t> seen;

  bool drops(Drop cause) const { return cleaning.causes.contains(cause); }

  uint64_t hash_of(const TextPair& pair) const {
    const bool by_layout = !has_targets && !has_labels && cleaning.layout.value_or(has_layout(pair.source));
    return by_layout ? layout_hash(pair.source) : sentence_hash(pair.target, sentence_hash(pair.source));
  }

  Drop cause_to_drop(const InputPair& pair) {
    const auto& [source, target] = pair.text;
    if (has_labels && is_blank_line(pair.label)) return Drop::unlabelled;
    if (is_blank_line(source) || (has_targets && is_blank_line(target))) return Drop::empty;
    if (drops(Drop::invalid) && (is_garbled(source) || is_garbled(target))) return Drop::invalid;
    if (drops(Drop::copy) && has_targets &&
        sentence_hash(lower_case(source)) == sentence_hash(lower_case(target)))
      return Drop::copy;
    if (drops(Drop::validation) && validation.contains(model_input_of(pair))) return Drop::validation;
    if (excluded.contains(source)) return Drop::excluded;
    if (drops(Drop::duplicate) && !seen.insert(sentence_hash(pair.label, hash_of(pair.text))).second)
      return Drop::duplicate;
    return Drop::none;
  }
};

/// A character that is spelled in bytes counts as one token, or a script that the vocabulary lacks would seem
/// three times as long as it is. An ideograph says as much as a word of several tokens, so on the shorter
/// side it adds one.
bool exceeds_ratio(Pair ids, const Vocabulary& vocabulary, double ratio) {
  const auto length = [&](std::span<const int32_t> side) {
    return static_cast<double>(
        1 + std::ranges::count_if(side, [&](int32_t id) { return !vocabulary.continues_character(id); }));
  };
  const auto [shorter, longer] =
      std::minmax(ids.source, ids.target, [&](auto a, auto b) { return length(a) < length(b); });
  if (length(longer) <= ratio * length(shorter)) return false;
  const auto ideographs = std::ranges::count_if(code_points(vocabulary.decode(shorter)), is_ideograph);
  return length(longer) > ratio * (length(shorter) + static_cast<double>(ideographs));
}

/// The cause as the list names it, and as the summary does.
std::pair<std::string, std::string> wording_of(Drop cause, const Cleaning& cleaning = {}) {
  switch (cause) {
    case Drop::empty: return {"empty", "with an empty side"};
    case Drop::unlabelled: return {"no label", "without a label"};
    case Drop::past_positions: return {"too long", "longer than the model's positions"};
    case Drop::too_long:
      return {"too long",
              fmt::format("with a side of more than {} tokens (--max-length)", cleaning.max_length)};
    case Drop::invalid: return {"invalid", "invalid"};
    case Drop::copy: return {"copy", "untranslated"};
    case Drop::duplicate: return {"duplicate", "repeated"};
    case Drop::validation: return {"in validation", "whose source is in a validation set"};
    case Drop::excluded: return {"excluded", "whose source is excluded"};
    default:
      return {"ratio", fmt::format("with a side over {} times as long as the other (--max-ratio)",
                                   cleaning.max_ratio)};
  }
}

}  // namespace

std::string model_input_of(const InputPair& pair) {
  const auto& [source, target] = pair.text;
  return pair.label.empty() || target.empty() ? source : source + " \x1F " + target;
}

PairSource cleaned(const TextFiles& text, const Cleaning& cleaning, SentenceSet validation) {
  TextFilters filters{cleaning, !text.one_language && !text.is_labelled(), text.is_labelled(),
                      std::move(validation)};
  PairSource pairs = text.open(filters.drops(Drop::invalid));
  // Every line and every cell is excluded, so that no column can be mistaken.
  for (const std::string& path : cleaning.excluded)
    text.for_each_text_in(path, std::bind_front(&SentenceSet::add, &filters.excluded));
  return transformed(std::move(pairs), [filters = std::move(filters)](InputPair& pair) mutable {
    if (!pair.kept()) return;
    pair.drop = filters.cause_to_drop(pair);
    if (pair.drop == Drop::invalid)
      pair.detail = "bytes of another encoding, a control character or a formula's error";
  });
}

void filter_by_length(InputPair& pair, Pair ids, const Vocabulary& vocabulary, const Cleaning& cleaning) {
  if (!pair.kept()) return;
  const auto [shorter, longer] = std::minmax({std::ssize(ids.source), std::ssize(ids.target)});
  if (shorter == 0) {
    pair.drop = Drop::empty;  // not blank, but a vocabulary from elsewhere may normalise it away
  } else if (longer > cleaning.max_length) {
    pair.drop = Drop::too_long;
  } else if (cleaning.causes.contains(Drop::ratio) && exceeds_ratio(ids, vocabulary, cleaning.max_ratio)) {
    pair.drop = Drop::ratio;
  }
  if (!pair.kept()) pair.detail = fmt::format("{} and {} tokens", ids.source.size(), ids.target.size());
}

void DropList::add(const InputPair& pair) {
  constexpr size_t block_bytes = 1 << 16;
  if (counts_.empty()) {
    list_.emplace(path_, File::Mode::create);
    // Without a byte-order mark, Excel would not take the file for UTF-8.
    unwritten_ = "\uFEFFfile,line,cause,detail,source,target\n";
  }
  counts_[pair.drop] += pair.count;
  const std::string detail = pair.count > 1 ? fmt::format("{} blank lines", pair.count) : pair.detail;
  unwritten_ += fmt::format("{},{},{},{},{},{}\n", csv_cell(file_name(text_.sources[pair.file])), pair.line,
                            wording_of(pair.drop).first, csv_cell(detail), csv_cell(pair.text.source),
                            csv_cell(pair.text.target));
  if (unwritten_.size() < block_bytes) return;
  list_->write(unwritten_);
  unwritten_.clear();
}

void DropList::finish() {
  if (list_) {
    list_->write(unwritten_);
    list_->sync();
    list_->close();
  }
  list_.reset();
  // A killed process may have left one.
  if (counts_.empty()) fs::remove(path_);
}

std::string DropList::summary(const Cleaning& cleaning) const {
  std::vector<std::string> parts;
  for (const auto& [cause, pairs] : counts_) {
    parts.push_back(fmt::format("{} {}", pairs, wording_of(cause, cleaning).second));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace heddle
