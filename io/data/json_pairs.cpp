/// JSON Lines, whose columns are the keys of its rows.
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "io/data/columns.hpp"
#include "io/data/pair_readers.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

class JsonPairs {
 public:
  using Json = nlohmann::ordered_json;

  JsonPairs(LinesAhead lines, TableForm form) : lines_(std::move(lines)), form_(std::move(form)) {
    // The first row may be one that lacks a side.
    const auto texts_in = [](const Json& flat) {
      return std::count_if(flat.begin(), flat.end(), std::mem_fn(&Json::is_string));
    };
    Json fullest;
    constexpr size_t sample_rows = 100;
    constexpr size_t sample_bytes = 1 << 22;
    for (size_t i = 0, bytes = 0; i < sample_rows && bytes < sample_bytes && lines_.peek(i) != nullptr; ++i) {
      bytes += lines_.peek(i)->size();
      const Json row = parsed(*lines_.peek(i));
      if (row.is_structured() && (fullest.is_null() || texts_in(row.flatten()) > texts_in(fullest)))
        fullest = row.flatten();
    }
    if (!fullest.is_null()) choose_keys(fullest);
  }

  bool next(InputPair& pair) {
    if (lines_.peek_past_blanks() == nullptr) return false;
    const std::string text = *lines_.peek(0);
    const int64_t line = lines_.take(1);
    const Json row = parsed(text);
    if (!row.is_structured()) {
      pair = invalid_row(line, text, "the line is not a JSON object");
      return true;
    }
    if (keys_.empty()) choose_keys(row.flatten());
    pair = {.line = line};
    for (const auto& [key, cell] : keys_) {
      if (!row.contains(key) || row[key].is_structured()) {
        pair = invalid_row(line, text, "the line has no text at " + heading_of(key.to_string()));
        break;
      }
      const Json& value = row[key];
      std::string* side = cell(pair);
      *side = value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
      boost::replace_all(*side, "\r\n", "\n");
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
    const Columns columns = choose_columns(headings, texts, form_, lines_.name());
    keys_ = {{keys[columns.source], [](InputPair& pair) { return &pair.text.source; }}};
    if (columns.has_target())
      keys_.emplace_back(keys[columns.target], [](InputPair& pair) { return &pair.text.target; });
    if (columns.label) {
      keys_.emplace_back(keys[*columns.label], [](InputPair& pair) { return &pair.label; });
      return note_labelled_columns(columns, headings, form_, lines_.name());
    }
    if (names_headings(form_)) return;
    note("{}: the sources are '{}' and the targets '{}'; if not, give --src-column and --tgt-column",
         lines_.name(), headings[columns.source], headings[columns.target]);
  }

  LinesAhead lines_;
  TableForm form_;
  std::vector<std::pair<Json::json_pointer, std::string* (*)(InputPair&)>> keys_;  ///< and where each goes
};

}  // namespace

PairSource read_json_lines(LinesAhead lines, const TableForm& form) {
  return std::bind_front(&JsonPairs::next, std::make_shared<JsonPairs>(std::move(lines), form));
}

bool is_json_object(const std::string& line) { return JsonPairs::parsed(line).is_object(); }
bool is_json_row(const std::string& line) { return JsonPairs::parsed(line).is_structured(); }

std::vector<std::string> json_cells(const std::string& line) {
  const JsonPairs::Json row = JsonPairs::parsed(line);
  if (!row.is_structured()) return {line};
  std::vector<std::string> cells;
  for (const JsonPairs::Json& value : row.flatten()) {
    if (value.is_string()) cells.push_back(value.get<std::string>());
  }
  return cells;
}

}  // namespace heddle
