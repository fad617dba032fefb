#include "io/data/pair_table.hpp"

#include <boost/algorithm/string.hpp>
#include <nlohmann/json.hpp>

#include "io/data/columns.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

InputPair invalid_row(int64_t line, std::string text, std::string flaw) {
  return {.text = {std::move(text)}, .line = line, .drop = Drop::invalid, .detail = std::move(flaw)};
}

/// Without the empty cells at its end.
size_t width_of(const TableRow& row) {
  return row.cells.rend() - std::find_if_not(row.cells.rbegin(), row.cells.rend(), is_blank_line);
}

class DelimitedPairs {
 public:
  DelimitedPairs(LinesAhead lines, const TableForm& form)
      : file_(lines.name()), reader_(std::move(lines), form.dialect) {
    constexpr size_t sample_rows = 1000;
    for (TableRow row; ahead_.size() < sample_rows && read(row);) ahead_.push_back(row);
    if (ahead_.empty()) return;
    take_header(form);
    Cells headings = header_.empty() ? ahead_.front().cells : header_;
    std::vector<size_t> in_use = find_width();
    headings.resize(width_);
    columns_ = choose_columns(headings, in_use,
                              header_.empty() ? TableForm{.source_column = form.source_column,
                                                          .target_column = form.target_column,
                                                          .one_column = form.one_column}
                                              : form,
                              file_);
    if (form.one_column) return;
    if (header_.empty() && !form.header) {
      note(
          "{}: the sources are column {} and the targets column {}, with no header; if it has one, give "
          "--header",
          file_, columns_.source + 1, columns_.target + 1);
    } else if (!header_.empty() && !names_headings(form)) {
      note(
          "{}: by its header, the sources are '{}' and the targets '{}'; if not, give --src-column and "
          "--tgt-column, or --header false",
          file_, headings[columns_.source], headings[columns_.target]);
    }
  }

  bool next(InputPair& pair) {
    TableRow row;
    // Files that were joined repeat their header.
    do {
      if (ahead_.empty() && !read(row)) return false;
      if (ahead_.empty()) continue;
      row = std::move(ahead_.front());
      ahead_.pop_front();
    } while (row.cells == header_);
    const size_t cells = row.cells.size();
    if (row.flaw.empty() && !fits(row)) {
      row.flaw =
          fmt::format("the row has {} cell{}, and the others {}", cells, cells == 1 ? "" : "s", width_);
    }
    pair = row.flaw.empty() ? InputPair{{row.cells[columns_.source], row.cells[columns_.target]}, row.line}
                            : invalid_row(row.line, boost::join(row.cells, " | "), row.flaw);
    return true;
  }

 private:
  /// Every row may leave out the header's last cells, or add empty ones. One that alone does so has slipped.
  bool fits(const TableRow& row) const {
    const size_t cells = row.cells.size();
    return cells == width_ || (cells == usual_width_ && width_of(row) <= width_ &&
                               cells > std::max(columns_.source, columns_.target));
  }

  bool read(TableRow& row) {
    while (reader_.next(row)) {
      if (width_of(row) > 0) return true;
    }
    return false;
  }

  /// A title may stand above it.
  void take_header(const TableForm& form) {
    if (form.header == false) return;
    const auto near_the_top = ahead_.begin() + std::min<int64_t>(std::ssize(ahead_), 20);
    const auto is_full = [](const TableRow& row) {
      return std::ranges::count_if(row.cells, std::not_fn(is_blank_line)) > 1;
    };
    auto header = std::find_if(ahead_.begin(), near_the_top,
                               [&](const TableRow& row) { return is_header(row.cells, form); });
    // Further down, a short pair such as "no,no" would look like one too.
    if (!names_headings(form) && std::any_of(ahead_.begin(), header, is_full)) header = near_the_top;
    if (header == near_the_top && (form.header || names_headings(form)))
      header = std::find_if(ahead_.begin(), near_the_top, is_full);
    if (header == near_the_top) return;
    header_ = header->cells;
    ahead_.erase(ahead_.begin(), header + 1);
  }

  /// That of the header, or else of most rows. Returns the columns that hold any text.
  std::vector<size_t> find_width() {
    std::map<size_t, int> rows_of_width;
    for (const TableRow& row : ahead_) ++rows_of_width[row.cells.size()];
    const auto rows = [](const auto& entry) { return entry.second; };
    if (!header_.empty()) ++rows_of_width[header_.size()];
    usual_width_ = std::ranges::max_element(rows_of_width, {}, rows)->first;
    width_ = header_.empty() ? usual_width_ : header_.size();
    std::vector<size_t> in_use;
    for (size_t i = 0; i < width_; ++i) {
      const auto uses = [&](const TableRow& row) {
        return row.cells.size() == width_ && !is_blank_line(row.cells[i]);
      };
      if (header_.empty() ? std::ranges::any_of(ahead_, uses) : !is_blank_line(header_[i]))
        in_use.push_back(i);
    }
    return in_use;
  }

  std::string file_;
  CsvReader reader_;
  std::deque<TableRow> ahead_;
  Cells header_;
  size_t width_ = 0;
  size_t usual_width_ = 0;
  Columns columns_{};
};

class JsonPairs {
 public:
  using Json = nlohmann::ordered_json;

  JsonPairs(LinesAhead lines, TableForm form) : lines_(std::move(lines)), form_(std::move(form)) {
    // The first row may be one that lacks a side.
    const auto texts_in = [](const Json& flat) {
      return std::count_if(flat.begin(), flat.end(), std::mem_fn(&Json::is_string));
    };
    Json fullest;
    for (size_t i = 0; i < 100 && lines_.peek(i) != nullptr; ++i) {
      const Json row = parsed(*lines_.peek(i));
      if (row.is_structured() && (fullest.is_null() || texts_in(row.flatten()) > texts_in(fullest)))
        fullest = row.flatten();
    }
    if (!fullest.is_null()) choose_keys(fullest);
  }

  bool next(InputPair& pair) {
    while (lines_.peek(0) != nullptr && is_blank_line(*lines_.peek(0))) lines_.take(1);
    if (lines_.peek(0) == nullptr) return false;
    const std::string text = *lines_.peek(0);
    const int64_t line = lines_.take(1);
    const Json row = parsed(text);
    if (!row.is_structured()) {
      pair = invalid_row(line, text, "the line is not a JSON object");
      return true;
    }
    if (!keys_) choose_keys(row.flatten());
    pair = {.line = line};
    for (const auto& [key, side] :
         {std::pair(&keys_->first, &pair.text.source), {&keys_->second, &pair.text.target}}) {
      if (!row.contains(*key) || row[*key].is_structured()) {
        pair = invalid_row(line, text, "the line has no text at " + heading_of(key->to_string()));
        break;
      }
      const Json& value = row[*key];
      *side = value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
      boost::replace_all(*side, "\r\n", " ");
      std::ranges::replace(*side, '\n', ' ');
    }
    return true;
  }

  /// What lies deeper than any table's keys is left out, which bounds the recursion of whatever walks it.
  static Json parsed(const std::string& text) {
    return Json::parse(
        text, [](int depth, Json::parse_event_t, Json&) { return depth < 8; }, /*allow_exceptions=*/false);
  }

 private:
  static std::string heading_of(const std::string& pointer) {
    return boost::replace_all_copy(pointer.substr(pointer.empty() ? 0 : 1), "/", ".");
  }

  void choose_keys(const Json& flat) {
    std::vector<Json::json_pointer> keys;
    Cells headings;
    std::vector<size_t> texts;
    for (const auto& [key, value] : flat.items()) {
      if (value.is_string()) texts.push_back(keys.size());
      keys.emplace_back(key);
      headings.push_back(heading_of(key));
    }
    const auto [source, target] = choose_columns(headings, texts, form_, lines_.name());
    keys_ = {keys[source], keys[target]};
    if (names_headings(form_)) return;
    note("{}: the sources are '{}' and the targets '{}'; if not, give --src-column and --tgt-column",
         lines_.name(), headings[source], headings[target]);
  }

  LinesAhead lines_;
  TableForm form_;
  std::optional<std::pair<Json::json_pointer, Json::json_pointer>> keys_;
};

/// Without any .gz, in lower case.
std::string extension_of(const fs::path& path) {
  return lower_case((path.extension() == ".gz" ? path.stem() : path).extension().string());
}

}  // namespace

bool is_named_as_json(const fs::path& path) { return extension_of(path).find("json") != std::string::npos; }

void refuse_workbook(const fs::path& path) {
  if (!extension_of(path).starts_with(".xls") && extension_of(path) != ".ods") return;
  throw InputError("{} is a workbook; save its sheet as CSV in UTF-8", path.string());
}

bool is_named_as_a_table(const fs::path& path) {
  return is_named_as_json(path) || extension_of(path) == ".csv" || extension_of(path) == ".tsv";
}

PairSource read_table(LineReader lines, const TableForm& form) {
  LinesAhead ahead(std::move(lines));
  while (ahead.peek(0) != nullptr && is_blank_line(*ahead.peek(0))) ahead.take(1);
  const std::string first = ahead.peek(0) != nullptr ? boost::trim_copy(*ahead.peek(0)) : "";
  if (first == "[" || first.starts_with("[{\"")) {
    throw InputError("{} is one JSON array, and not an object on each line; convert it with jq -c '.[]'",
                     ahead.name());
  }
  // The first line may be a broken one.
  const bool next_is_json = ahead.peek(1) != nullptr && JsonPairs::parsed(*ahead.peek(1)).is_object();
  if (is_named_as_json(ahead.name()) || JsonPairs::parsed(first).is_structured() || next_is_json) {
    return std::bind_front(&JsonPairs::next, std::make_shared<JsonPairs>(std::move(ahead), form));
  }
  return std::bind_front(&DelimitedPairs::next, std::make_shared<DelimitedPairs>(std::move(ahead), form));
}

}  // namespace heddle
