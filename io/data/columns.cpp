#include "io/data/columns.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <regex>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

std::string folded(const std::string& heading) { return lower_case(composed(boost::trim_copy(heading))); }

bool is_number(const std::string& column) {
  return !column.empty() && column.size() < 9 && column.find_first_not_of("0123456789") == std::string::npos;
}

/// A nested key, such as translation.en, also goes by its last part.
std::vector<size_t> columns_named(const std::string& name, const Cells& headings) {
  std::vector<size_t> whole;
  std::vector<size_t> partly;
  for (size_t i = 0; i < headings.size(); ++i) {
    if (folded(headings[i]) == folded(name)) whole.push_back(i);
    if (folded(headings[i]).ends_with('.' + folded(name))) partly.push_back(i);
  }
  return whole.empty() ? partly : whole;
}

std::string listed(const Cells& headings) {
  std::vector<std::string> items;
  for (const std::string& heading : headings) {
    items.push_back(fmt::format("{} '{}'", items.size() + 1, utf8(code_points(heading).substr(0, 30))));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

size_t find_column(const std::string& column, const Cells& headings, const std::string& file) {
  std::vector<size_t> found = columns_named(column, headings);
  if (is_number(column)) found.assign(1, std::stoul(column) - 1);
  if (found.size() == 1 && found.front() < headings.size()) return found.front();
  throw InputError("{} has {} column {}; its columns are {}", file, found.size() > 1 ? "more than one" : "no",
                   column, listed(headings));
}

/// Without the region of a code such as en-US.
std::vector<std::string> words_in(const std::string& heading) {
  std::vector<std::string> words;
  const std::string text =
      std::regex_replace(folded(heading).substr(0, 100), std::regex(R"(\b([a-z]{2})[-_][a-z]{2}\b)"), "$1");
  boost::split(words, text, boost::is_any_of(" _-()[]:0123456789"));
  std::erase(words, "");
  return words;
}

bool looks_like_a_heading(const std::string& cell) {
  static const std::set<std::string> usual{"source",    "target",   "src",     "tgt",         "trg",
                                           "text",      "sentence", "segment", "translation", "original",
                                           "reference", "input",    "output",  "language",    "原文",
                                           "訳文",      "译文",     "譯文",    "원문",        "번역문"};
  const std::vector<std::string> words = words_in(boost::replace_first_copy(cell, "translation.", ""));
  return !words.empty() && words.size() <= 3 && std::ranges::all_of(words, [](const std::string& word) {
    return usual.contains(word) || !language_named(word).empty();
  });
}

/// The same for en, English and translation.en.
std::string meaning_of(const std::string& heading) {
  for (const std::string& word : words_in(heading.substr(heading.rfind('.') + 1))) {
    if (!language_named(word).empty()) return language_named(word);
  }
  return folded(heading);
}

constexpr std::array label_headings{"label",     "labels", "gold_label", "class", "category",
                                    "sentiment", "intent", "topic",      "target"};
constexpr std::array text_headings{"text", "sentence", "review", "content", "document", "tweet", "message"};
constexpr std::array<std::pair<const char*, const char*>, 7> pair_headings{{{"sentence1", "sentence2"},
                                                                            {"premise", "hypothesis"},
                                                                            {"question1", "question2"},
                                                                            {"question", "sentence"},
                                                                            {"text1", "text2"},
                                                                            {"text_a", "text_b"},
                                                                            {"text", "text_pair"}}};

/// The column that alone has the first of these headings that any has.
std::optional<size_t> column_headed(std::span<const char* const> usual, const Cells& headings) {
  for (const char* name : usual) {
    if (const std::vector<size_t> found = columns_named(name, headings); found.size() == 1)
      return found.front();
  }
  return std::nullopt;
}

Columns choose_labelled(const Cells& headings, std::span<const size_t> in_use, const LabelledColumns& named,
                        const std::string& file) {
  const auto given = [&](const std::string& column) {
    return column.empty() ? std::nullopt : std::optional(find_column(column, headings, file));
  };
  std::optional<size_t> text = given(named.text);
  std::optional<size_t> second = given(named.second_text);
  std::optional<size_t> label = given(named.label);
  if (!label) label = column_headed(label_headings, headings);
  for (const auto& [first_name, second_name] : pair_headings) {
    const std::optional<size_t> first_found = column_headed({&first_name, 1}, headings);
    const std::optional<size_t> second_found = column_headed({&second_name, 1}, headings);
    if (!first_found || !second_found) continue;
    if (text == first_found && !second && second_found != label) {
      note("{}: '{}' is left out; to classify pairs, give it as --second-text-column", file,
           headings[*second_found]);
    }
    if (text) continue;
    text = first_found;
    if (!second) second = second_found;
  }
  if (!text) text = column_headed(text_headings, headings);

  // Where one is known, the other may be the only column that is left.
  std::vector<size_t> left(in_use.begin(), in_use.end());
  std::erase_if(left, [&](size_t column) {
    const std::string heading = folded(headings[column]);
    return column == text || column == second || column == label || heading == "id" || heading == "idx";
  });
  if (left.size() == 1 && text.has_value() != label.has_value()) (text ? label : text) = left.front();
  if (!text || !label) {
    throw InputError("{} has the columns {}; choose with --text-column and --label-column", file,
                     listed(headings));
  }
  if (text == label || second == label || second == text) {
    throw InputError(
        "{}: column {} is named twice among --text-column, --second-text-column and --label-column", file,
        (second == label ? *label : *text) + 1);
  }
  return {*text, second.value_or(*text), label};
}

bool is_labelled_header(const Cells& row, const LabelledColumns& named) {
  bool by_name = false;
  for (const std::string& column : {named.text, named.second_text, named.label}) {
    if (column.empty() || is_number(column)) continue;
    if (columns_named(column, row).empty()) return false;
    by_name = true;
  }
  // The other usual headings, such as "topic" and "review", could be labels.
  const auto has = [&](const char* name) { return !columns_named(name, row).empty(); };
  return by_name || has("label") || has("labels") || has("gold_label") ||
         (column_headed(label_headings, row) && column_headed(text_headings, row));
}

}  // namespace

void note_labelled_columns(const Columns& columns, const Cells& headings, const TableForm& form,
                           const std::string& file) {
  if (!form.labelled || (!form.labelled->text.empty() && !form.labelled->label.empty())) return;
  const auto name = [&](size_t column) {
    return headings.empty() ? fmt::format("column {}", column + 1) : fmt::format("'{}'", headings[column]);
  };
  note("{}: the texts are {}{} and the labels {}; if not, give --text-column and --label-column", file,
       name(columns.source), columns.has_target() ? " with " + name(columns.target) + ',' : "",
       name(columns.label.value_or(0)));
}

bool names_headings(const TableForm& form) {
  if (const std::optional<LabelledColumns>& named = form.labelled) {
    return std::ranges::any_of(
        std::array{named->text, named->second_text, named->label},
        [](const std::string& column) { return !column.empty() && !is_number(column); });
  }
  return !form.source_column.empty() && !(is_number(form.source_column) && is_number(form.target_column));
}

bool is_header(const Cells& row, const TableForm& form) {
  if (form.labelled) return is_labelled_header(row, *form.labelled);
  if (!names_headings(form)) {
    return std::ranges::count_if(std::set(row.begin(), row.end()), looks_like_a_heading) >= 2;
  }
  const auto has = [&](const std::string& column) {
    return is_number(column) || !columns_named(column, row).empty();
  };
  return has(form.source_column) && has(form.target_column);
}

Columns choose_columns(const Cells& headings, std::span<const size_t> in_use, const TableForm& form,
                       const std::string& file) {
  if (form.labelled) return choose_labelled(headings, in_use, *form.labelled, file);
  if (!form.source_column.empty()) {
    const Columns columns{find_column(form.source_column, headings, file),
                          find_column(form.target_column, headings, file)};
    if (form.one_column || columns.source != columns.target) return columns;
    throw InputError("{}: --src-column and --tgt-column both name column {}", file, columns.source + 1);
  }
  for (const auto& [source, target] : {std::pair("source", "target"),
                                       {"src", "tgt"},
                                       {"src", "trg"},
                                       {"原文", "訳文"},
                                       {"原文", "译文"},
                                       {"原文", "譯文"},
                                       {"원문", "번역문"}}) {
    const std::vector<size_t> sources = columns_named(source, headings);
    const std::vector<size_t> targets = columns_named(target, headings);
    if (sources.size() == 1 && targets.size() == 1) return {sources.front(), targets.front()};
  }
  if (in_use.size() == 2) {
    const std::string source = meaning_of(headings[in_use[0]]);
    const std::string target = meaning_of(headings[in_use[1]]);
    if (source != target && form.directions->contains({target, source})) {
      throw InputError(
          "{} has '{}' before '{}', and another table the reverse; give --src-column and --tgt-column", file,
          source, target);
    }
    form.directions->emplace(source, target);
    return {in_use[0], in_use[1]};
  }
  if (in_use.size() < 2) {
    throw InputError(
        "{} has no two columns; name what parts them with --delimiter, or give a file for each language as "
        "--train-src and --train-tgt",
        file);
  }
  throw InputError("{} has the columns {}; choose two with --src-column and --tgt-column", file,
                   listed(headings));
}

}  // namespace heddle
