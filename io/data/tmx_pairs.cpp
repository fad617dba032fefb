/// TMX, whose columns are its languages.
#include <fmt/ranges.h>

#include <numeric>

#include "io/data/columns.hpp"
#include "io/data/pair_readers.hpp"
#include "io/text/tmx.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Whether the tag is the wanted one, or one of its regions: en stands for en-us too.
bool is_variant_of(const std::string& tag, const std::string& wanted) {
  return (tag + '-').starts_with(wanted + '-');
}

class TmxPairs {
 public:
  TmxPairs(std::unique_ptr<TextFile> file, const TableForm& form) : reader_(std::move(file)) {
    constexpr size_t sample_units = 1000;
    for (TranslationUnit unit; ahead_.size() < sample_units && reader_.next(unit);) ahead_.push_back(unit);
    if (ahead_.empty()) return;
    const Cells languages = languages_ahead();
    if (names_headings(form)) {
      source_ = language_tag(form.source_column);
      target_ = language_tag(form.target_column);
      if (form.one_column || source_ != target_) return;
    }
    if (languages.size() < 2) throw InputError("{} has text in only one language", reader_.name());
    std::vector<size_t> all(languages.size());
    std::iota(all.begin(), all.end(), 0);
    const Columns columns = choose_columns(languages, all, form, reader_.name());
    source_ = languages[columns.source];
    target_ = languages[columns.target];
    note("{}: the sources are '{}' and the targets '{}'; if not, give --src-column and --tgt-column",
         reader_.name(), source_, target_);
  }

  bool next(InputPair& pair) {
    if (ahead_.empty() && !reader_.next(ahead_.emplace_back())) return finish();
    const TranslationUnit unit = std::move(ahead_.front());
    ahead_.pop_front();
    for (const auto& segment : unit.segments) seen_.insert(segment.language);
    pair = {.line = unit.line};
    for (const auto& [language, side] :
         {std::pair(&source_, &pair.text.source), {&target_, &pair.text.target}}) {
      if (const std::string* text = text_in(unit, *language)) {
        *side = *text;
      } else {
        pair.drop = Drop::empty;
        pair.detail = "the unit has no " + *language;
      }
    }
    if (!unit.flaw.empty()) pair = invalid_row(unit.line, pair.text.source, unit.flaw);
    return true;
  }

 private:
  /// The header's source language comes first.
  Cells languages_ahead() const {
    Cells languages;
    for (const TranslationUnit& unit : ahead_) {
      for (const auto& segment : unit.segments) {
        if (std::ranges::count(languages, segment.language) == 0) languages.push_back(segment.language);
      }
    }
    const std::string& source = reader_.source_language();
    std::stable_partition(languages.begin(), languages.end(), [&](const std::string& tag) {
      return is_variant_of(tag, source) || is_variant_of(source, tag);
    });
    return languages;
  }

  const std::string* text_in(const TranslationUnit& unit, const std::string& wanted) const {
    const auto exact = std::ranges::find(unit.segments, wanted, &TranslationUnit::Segment::language);
    if (exact != unit.segments.end()) return &exact->text;
    const TranslationUnit::Segment* found = nullptr;
    for (const auto& segment : unit.segments) {
      if (!is_variant_of(segment.language, wanted) ||
          (source_ != target_ && (segment.language == source_ || segment.language == target_)))
        continue;
      if (found == nullptr) found = &segment;
      if (found->language == segment.language) continue;
      throw InputError("{}:{}: the unit has both {} and {}; name one of them, and not {}", reader_.name(),
                       unit.line, found->language, segment.language, wanted);
    }
    return found != nullptr ? &found->text : nullptr;
  }

  /// A language may first come late in the file, so only its end shows that one is missing.
  bool finish() {
    ahead_.clear();
    for (const std::string& wanted : {source_, target_}) {
      if (seen_.empty() ||
          std::ranges::any_of(seen_, [&](const std::string& tag) { return is_variant_of(tag, wanted); }))
        continue;
      throw InputError("{} has no language '{}'; name its columns by its languages, which are {}",
                       reader_.name(), wanted, fmt::join(seen_, ", "));
    }
    return false;
  }

  TmxReader reader_;
  std::deque<TranslationUnit> ahead_;
  std::set<std::string> seen_;
  std::string source_;
  std::string target_;
};

}  // namespace

PairSource read_tmx(std::unique_ptr<TextFile> file, const TableForm& form) {
  return std::bind_front(&TmxPairs::next, std::make_shared<TmxPairs>(std::move(file), form));
}

}  // namespace heddle
