#include "io/data/text_files.hpp"

#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <cerrno>
#include <sstream>

#include "io/data/pair_readers.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// In UTF-16 code units for a line, and in bytes for lines that are joined.
constexpr size_t longest_document = size_t{1} << 28;

/// Does not open the file, which may be a pipe.
void require_readable(const std::string& path) {
  refuse_workbook(path);
  if (path == "-" || access(path.c_str(), R_OK) == 0) return;
  throw InputError("cannot open {}: {}", path, std::generic_category().message(errno));
}

TableFile table_file(const std::string& path, const TextFiles& files, bool lenient) {
  return {path, files.source_encoding, lenient,
          files.one_language ? longest_document : LineReader::longest_line};
}

/// Each document is a source. It has no blank lines at its ends, and no line end after its last line.
PairSource read_plain_documents(LinesAhead lines, DocumentUnit unit) {
  return [text = std::make_shared<LinesAhead>(std::move(lines)), unit](InputPair& pair) {
    if (text->peek_past_blanks() == nullptr) return false;
    pair = {.text = {*text->peek(0)}};
    pair.line = text->take(1);
    std::string& document = pair.text.source;
    size_t end = document.size();
    for (; unit != DocumentUnit::line && text->peek(0) != nullptr; text->take(1)) {
      const bool is_blank = is_blank_line(*text->peek(0));
      if (is_blank && unit == DocumentUnit::paragraph) break;
      document.append(1, '\n').append(*text->peek(0));
      if (!is_blank) end = document.size();
      if (document.size() <= longest_document) continue;
      throw InputError(
          "{}:{}: the document is longer than {} bytes; cut the file up, or choose smaller --documents",
          text->name(), pair.line, longest_document);
    }
    document.resize(end);
    return true;
  };
}

PairSource read_documents(TableFile file, const TextFiles& files) {
  const bool is_table = files.documents == DocumentUnit::line ? file.is_named_as_a_table() : file.is_table();
  if (!is_table && files.text_column.empty())
    return read_plain_documents(file.lines(), files.documents.value_or(DocumentUnit::line));
  TableForm form = files.form;
  form.one_column = form.dialect.has_documents = true;
  form.source_column = form.target_column = files.text_column.empty() ? "text" : files.text_column;
  return [cells = file.pairs(form)](InputPair& pair) {
    while (cells(pair)) {
      pair.text.target.clear();
      if (!pair.kept() || !is_blank_line(pair.text.source)) return true;
    }
    return false;
  };
}

/// A label is printed as a cell of a line. The spaces around it are no part of it.
void check_label(InputPair& pair) {
  boost::trim(pair.label);
  if (pair.label.find_first_of("\t\r\n") == std::string::npos) return;
  pair.drop = Drop::invalid;
  pair.detail = "the label holds a tab or a line end";
}

PairSource open_one(const TextFiles& files, size_t file, bool lenient) {
  if (files.one_language) return read_documents(table_file(files.sources[file], files, lenient), files);
  if (files.targets.empty()) {
    TableForm form = files.form;
    form.dialect.has_documents = files.is_labelled() || files.keeps_line_ends;
    return transformed(table_file(files.sources[file], files, lenient).pairs(form),
                       [keeps_line_ends = files.keeps_line_ends](InputPair& pair) {
                         // A sentence is one line, so the line ends in a cell become spaces.
                         if (!keeps_line_ends) pair.text.join_lines();
                         check_label(pair);
                       });
  }
  LineReader sources(files.sources[file], files.source_encoding, lenient);
  LineReader targets(files.targets.at(file), files.target_encoding, lenient);
  return read_parallel_text(std::move(sources), std::move(targets));
}

}  // namespace

PairSource TextFiles::open(bool lenient) const {
  std::ranges::for_each(sources, require_readable);
  std::ranges::for_each(targets, require_readable);
  return [files = *this, lenient, opened = size_t{0}, text = PairSource()](InputPair& pair) mutable {
    for (; !text || !text(pair); ++opened) {
      if (opened == files.sources.size()) return false;
      text = open_one(files, opened, lenient);
    }
    pair.file = opened - 1;
    if (lenient || pair.drop != Drop::invalid) return true;
    throw InputError("{}:{}: {}; mend it or, in training text, give --drop invalid",
                     file_name(files.sources[pair.file]), pair.line, pair.detail);
  };
}

void TextFiles::for_each_text_in(const std::string& path,
                                 const std::function<void(const std::string&)>& take) const {
  TableFile file = table_file(path, *this, false);
  if (documents.value_or(DocumentUnit::line) == DocumentUnit::line || file.is_table())
    return file.for_each_cell(one_language, take);
  const PairSource plain = read_plain_documents(file.lines(), *documents);
  for (InputPair pair; plain(pair);) {
    take(pair.text.source);
    std::istringstream lines(pair.text.source);
    for (std::string line; std::getline(lines, line);) take(line);
  }
}

std::string TextFiles::name() const {
  const std::string source = file_name(sources.front());
  const std::string first = targets.empty() ? (one_language ? "the lines of " : "the rows of ") + source
                                            : source + " and " + file_name(targets.front());
  return sources.size() == 1 ? first : fmt::format("{}, and the files after them,", first);
}

}  // namespace heddle
