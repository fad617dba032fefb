#include "io/data/pair_table.hpp"

#include <boost/algorithm/string.hpp>

#include "io/data/pair_readers.hpp"
#include "io/text/tmx.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// In lower case, and without those of compression, such as .gz.
std::string extension_of(const fs::path& path) {
  constexpr std::array compressions{".gz", ".xz", ".bz2", ".zst", ".zstd", ".lz4", ".zip", ".tar", ".tgz"};
  const std::string last = lower_case(path.extension().string());
  return std::ranges::count(compressions, last) > 0 ? extension_of(path.stem()) : last;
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

TableFile::TableFile(const fs::path& path, const std::string& encoding, bool lenient, size_t longest_line) {
  refuse_workbook(path);
  auto file = std::make_unique<TextFile>(path, encoding, lenient);
  if (is_tmx(*file)) {
    tmx_ = std::move(file);
    return;
  }
  for (const std::string& name : {file->name(), file->inner_name()}) {
    is_named_ |= heddle::is_named_as_a_table(name);
    is_named_as_json_ |= is_named_as_json(name);
  }
  lines_.emplace(LineReader(std::move(file), longest_line)).peek_past_blanks();
}

/// The first line may be a broken one.
bool TableFile::is_json() {
  LinesAhead& lines = lines_.value();
  return is_named_as_json_ || (lines.peek(0) != nullptr && is_json_row(*lines.peek(0))) ||
         (lines.peek(1) != nullptr && is_json_object(*lines.peek(1)));
}

bool TableFile::is_table() {
  if (is_named_as_a_table()) return true;
  if (lines_.value().peek(0) == nullptr) return false;
  // Prose may begin with a line such as [1].
  const std::string first = boost::erase_all_copy(lines_.value().peek(0)->substr(0, 100), " ");
  return (first.starts_with("{\"") || first.starts_with("[\"") || first.starts_with("[{\"")) && is_json();
}

PairSource TableFile::pairs(TableForm form) {
  if (tmx_ && form.labelled)
    throw InputError("{} is TMX, which has no labels; give CSV, TSV or JSON Lines", tmx_->name());
  if (tmx_) return read_tmx(std::move(tmx_), form);
  LinesAhead& ahead = lines_.value();
  const std::string first = ahead.peek(0) != nullptr ? boost::trim_copy(*ahead.peek(0)) : "";
  if (first == "[" || first.starts_with("[{\"")) {
    throw InputError("{} is one JSON array, and not an object on each line; convert it with jq -c '.[]'",
                     ahead.name());
  }
  if (is_json()) return read_json_lines(lines(), form);
  const bool has_one_heading =
      form.one_column && boost::iequals(boost::erase_all_copy(first, "\""), form.source_column);
  if (has_one_heading && !form.dialect.delimiter) form.dialect.delimiter = no_delimiter;
  return read_delimited(lines(), form);
}

void TableFile::for_each_cell(bool has_documents, const std::function<void(const std::string&)>& take) {
  if (tmx_) {
    TmxReader units(std::move(tmx_));
    for (TranslationUnit unit; units.next(unit);) {
      for (const auto& segment : unit.segments) take(segment.text);
    }
  } else if (is_table() && is_json()) {
    for (LinesAhead rows = lines(); rows.peek_past_blanks() != nullptr; rows.take(1))
      std::ranges::for_each(json_cells(*rows.peek(0)), take);
  } else {
    CsvReader rows(lines(), is_named_ ? CsvDialect{.has_documents = has_documents} : CsvDialect{'\t', false});
    for (TableRow row; rows.next(row);) {
      std::ranges::for_each(row.cells, take);
      take(boost::join(row.cells, std::string(1, rows.delimiter())));
    }
  }
}

}  // namespace heddle
