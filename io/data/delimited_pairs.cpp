/// CSV and TSV: finds the header and the width of the rows.
#include <boost/algorithm/string/join.hpp>

#include "io/data/columns.hpp"
#include "io/data/pair_readers.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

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
    if (form.labelled) {
      choose_labelled(headings, in_use, form);
      return;
    }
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
    if (!columns_.has_target()) pair.text.target.clear();
    if (columns_.label && row.flaw.empty()) pair.label = row.cells[*columns_.label];
    return true;
  }

 private:
  /// Every row may leave out the header's last cells, or add empty ones. One that alone does so is invalid.
  bool fits(const TableRow& row) const {
    const size_t cells = row.cells.size();
    return cells == width_ || (cells == usual_width_ && width_of(row) <= width_ && cells > columns_.last());
  }

  /// How often each cell of the column comes in the sample.
  std::map<std::string, size_t> cells_in(size_t column) const {
    std::map<std::string, size_t> counts;
    for (const TableRow& row : ahead_) {
      if (column < row.cells.size()) ++counts[row.cells[column]];
    }
    return counts;
  }

  /// Labels repeat. That tells them from texts where no heading does, and from an unusual heading.
  void choose_labelled(const Cells& headings, const std::vector<size_t>& in_use, TableForm form) {
    const TableForm given = form;
    LabelledColumns& named = form.labelled.value();
    if (header_.empty() && named.text.empty() && named.label.empty() && in_use.size() == 2) {
      const size_t label = cells_in(in_use[0]).size() < cells_in(in_use[1]).size() ? 0 : 1;
      named.label = std::to_string(in_use[label] + 1);
      named.text = std::to_string(in_use[1 - label] + 1);
    }
    columns_ = choose_columns(headings, in_use, form, file_);
    if (header_.empty() && !form.header) {
      const std::string& first = headings[columns_.label.value()];
      std::map<std::string, size_t> labels = cells_in(columns_.label.value());
      const auto is_alone = [](const auto& entry) { return entry.second == 1; };
      if (labels[first] == 1 && labels.size() > 2 && std::ranges::count_if(labels, is_alone) == 1) {
        note("{}: no other row has the label '{}', so the first is a header; if not, give --header false",
             file_, first);
        header_ = ahead_.front().cells;
        ahead_.pop_front();
      }
    }
    note_labelled_columns(columns_, header_, given, file_);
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

}  // namespace

PairSource read_delimited(LinesAhead lines, const TableForm& form) {
  return std::bind_front(&DelimitedPairs::next, std::make_shared<DelimitedPairs>(std::move(lines), form));
}

}  // namespace heddle
